import shutil

import numpy as np
import pytest
from data import builders
from data.builders import boxes, coco_document, labels, photos, read, save, voc_xml, write
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from leafedge._support.errors import InputError
from leafedge.data.load import load_manifest
from leafedge.data.options import DataOptions

SIZE = (64, 48)
RUST = "bean/rust"
WRITERS = {
    name: getattr(builders, f"write_{name.replace('-', '_')}")
    for name in ("voc", "coco", "labelme", "csv", "yolo", "cvat", "label-studio", "huggingface")
}


def where_bright(image):
    rows, columns = np.nonzero(np.asarray(image.convert("L")) > 127)
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


@pytest.mark.parametrize("format_name", WRITERS)
@pytest.mark.parametrize("orientation", range(1, 9))
@settings(max_examples=6)
@given(data=st.data(), on_stored=st.booleans())
def test_boxes_round_trip(tmp_path_factory, format_name, orientation, data, on_stored):
    """The reference is where Pillow's own rotation puts a bright rectangle."""
    size = data.draw(
        st.tuples(st.integers(8, 60), st.integers(8, 60)).filter(lambda s: s[0] != s[1])
    )
    (left, right), (top, bottom) = (
        sorted(data.draw(st.sets(st.integers(0, side), min_size=2, max_size=2))) for side in size
    )
    stored = Image.new("RGB", size)
    stored.paste("white", (left, top, right, bottom))
    root = tmp_path_factory.mktemp("boxes")
    with Image.open(save(root / "a.png", stored, orientation=orientation)) as file:
        upright = ImageOps.exif_transpose(file)
    # Only a swapped width and height can tell that a tool showed the stored pixels.
    can_tell = orientation > 4 and format_name != "yolo"
    shown = stored if on_stored and can_tell else upright
    drawn = tuple(map(int, where_bright(shown)))
    WRITERS[format_name](root, "a.png", shown.size, [("bean rust", drawn)])

    dataset = read(root)
    assert dataset.format == format_name
    assert boxes(dataset) == {"a.png": [(RUST, pytest.approx(where_bright(upright), abs=0.02))]}
    in_doubt = any("in doubt" in note.reason for note in dataset.box_faults)
    assert in_doubt == (orientation != 1 and not can_tell)


@pytest.mark.parametrize("format_name", WRITERS)
def test_each_format_reads_from_a_zip(tmp_path, format_name):
    root = photos(tmp_path / "d", "a.jpg")
    WRITERS[format_name](root, "a.jpg", SIZE, [("bean rust", (8, 6, 32, 24))])
    dataset = read(shutil.make_archive(str(root), "zip", root))
    assert boxes(dataset) == {"a.jpg": [(RUST, (8, 6, 32, 24))]}


def test_broken_boxes_are_listed(tmp_path):
    photos(tmp_path, "a.jpg", "b.jpg", "resized.jpg", "unannotated.jpg")
    corners = [
        (1, 1, 9, 9),
        (1, 1, 9, 9),
        (9, 9, 1, 1),
        (70, 1, 90, 9),
        (1, "nan", 2, 3),
        (50, 1, 80, 9),
    ]
    builders.write_voc(tmp_path, "a.jpg", SIZE, [("bean rust", each) for each in corners])
    builders.write_voc(tmp_path, "b.jpg", SIZE, [("bean rust", (5, 5, 5, 5))])
    builders.write_voc(tmp_path, "resized.jpg", (640, 480), [("bean rust", (100, 100, 200, 300))])
    write(tmp_path / "cut.xml", "<annotation><obj")
    dataset = read(tmp_path)
    assert boxes(dataset) == {
        "a.jpg": [(RUST, (1, 1, 9, 9)), (RUST, (50, 1, 64, 9))],
        "resized.jpg": [(RUST, (10, 10, 20, 30))],
    }
    assert len(dataset.box_faults) == 7
    assert {note.path for note in dataset.skipped} == {"b.jpg", "cut.xml", "unannotated.jpg"}


def test_a_photo_whose_boxes_are_unreadable_is_not_background(tmp_path):
    rows = "a.jpg,rust,n/a,1,9,9\nb.jpg,,,,,\nc.jpg,rust,1,1,9,9"
    photos(tmp_path, "a.jpg", "b.jpg", "c.jpg")
    write(tmp_path / "boxes.csv", "filename,class,xmin,ymin,xmax,ymax\n" + rows)
    assert {name: len(each) for name, each in boxes(read(tmp_path)).items()} == {
        "b.jpg": 0,
        "c.jpg": 1,
    }


def test_voc_image_sets_and_stale_file_names(tmp_path):
    for stem in "abc":
        save(tmp_path / f"JPEGImages/{stem}.jpg")
        write(
            tmp_path / f"Annotations/{stem}.xml", voc_xml("a.jpg", (0, 0), [(stem, (1, 1, 9, 9))])
        )
    for name, stems in {"trainval": "a\nb", "val": "b", "test": "c"}.items():
        write(tmp_path / f"ImageSets/Main/{name}.txt", stems)
    found = [(s.path.stem, s.boxes[0].label, s.split) for s in read(tmp_path).samples]
    assert found == [("a", "plant/a", "train"), ("b", "plant/b", "val"), ("c", "plant/c", "test")]


def test_coco_polygons_and_names_that_repeat_between_splits(tmp_path):
    photos(tmp_path, "train2017/1.jpg", "val2017/1.jpg")
    for split, x in (("train", 4), ("val", 7)):
        document = coco_document([("1.jpg", SIZE, [("bean rust", (0, 0, 0, 0))])])
        document["annotations"][0]["segmentation"] = [[x, 9, 20, 3, 12, 30], [40, 8, 41, 9, 40, 9]]
        write(tmp_path / f"annotations/instances_{split}2017.json", document)
    assert boxes(read(tmp_path)) == {
        "train2017/1.jpg": [(RUST, (4, 3, 41, 30))],
        "val2017/1.jpg": [(RUST, (7, 3, 41, 30))],
    }
    only = read(tmp_path / "annotations/instances_val2017.json")
    assert [(each.name, each.split) for each in only.samples] == [("val2017/1.jpg", "val")]


def test_a_photo_that_two_exports_annotate_differently_is_skipped(tmp_path):
    photos(tmp_path, "a.jpg", "b.jpg")
    for file, label in (("first.json", "healthy"), ("second.json", "rust")):
        drawn = {"a.jpg": "rust", "b.jpg": label}
        images = [(name, SIZE, [(each, (1, 1, 9, 9))]) for name, each in drawn.items()]
        write(tmp_path / file, coco_document(images))
    dataset = read(tmp_path)
    assert list(boxes(dataset)) == ["a.jpg"] and "disagree" in dataset.skipped[0].reason
    assert len(read(tmp_path / "second.json").samples) == 2


def test_an_annotation_never_lands_on_a_namesake_in_another_split(tmp_path):
    photos(tmp_path, "train/1.jpg", "train/2.jpg", "test/2.jpg")
    write(tmp_path / "train/_labels.csv", "filename,label\n2.jpg,bean rust")
    write(tmp_path / "test/_labels.csv", "filename,label\n1.jpg,healthy\n2.jpg,healthy")
    assert labels(read(tmp_path)) == {"train/2.jpg": RUST, "test/2.jpg": "bean/healthy"}


def test_roboflow_yolo_with_polygons_and_a_download_script(tmp_path):
    photos(tmp_path, "train/images/a.jpg", "train/images/background.jpg", "valid/images/b.jpg")
    write(tmp_path / "train/labels/a.txt", "1 0.25 0.5 0.5 0.25 0.75 1\n7 .5 .5 .1 .1\n0 9 9 20 20")
    write(tmp_path / "train/labels/lost.txt", "0 .5 .5 .1 .1")
    write(tmp_path / "valid/labels/b.txt", "0 0.5 0.5 0.5 0.5\r\n")
    script = f"open({str(tmp_path / 'ran')!r}, 'w')"
    config = "train: ../train/images\nval: ../valid/images\nnames:\n  0: no\n  1: rust\n"
    write(tmp_path / "data.yaml", f"{config}download: {script}")
    dataset = read(tmp_path / "data.yaml", crop="bean")
    assert boxes(dataset) == {
        "train/images/a.jpg": [(RUST, (16, 12, 48, 48))],
        "train/images/background.jpg": [],
        "valid/images/b.jpg": [("bean/no", (16, 12, 48, 36))],
    }
    assert [each.split for each in dataset.samples] == ["train", "train", "val"]
    assert (len(dataset.box_faults), len(dataset.skipped)) == (2, 1)
    assert not (tmp_path / "ran").exists()
    (tmp_path / "data.yaml").unlink()
    with pytest.raises(InputError, match="no class names"):
        read(tmp_path)


def test_yolo_splits_from_lists(tmp_path):
    photos(tmp_path, "images/a.jpg", "images/b.jpg")
    for stem, split in (("a", "train"), ("b", "val")):
        write(tmp_path / f"labels/{stem}.txt", "0 .5 .5 .5 .5")
        write(tmp_path / f"{split}.txt", f"/content/data/images/{stem}.jpg\n")
    write(tmp_path / "data.yaml", "train: train.txt\nval: val.txt\nnames: [rust]")
    assert [each.split for each in read(tmp_path).samples] == ["train", "val"]


CLEAN = "filename,class,xmin,ymin,xmax,ymax\nplot/é.jpg,bean rust,1.5,2,30.25,40\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (CLEAN.replace(",", ";").replace("1.5", "1,5").replace("30.25", "30,25"), "utf-8"),
        (CLEAN.replace("1.5", '"1,5"').replace(",", ", ", 5), "utf-8"),
        ("Survey, north; 2024\n\n" + CLEAN + ",,,,,\n\n", "utf-8"),
        ("sep=;\nSurvey, north, 2024\n" + CLEAN.replace(",", ";").replace("1.5", "1,5"), "utf-8"),
        (CLEAN.replace("filename,class,xmin", "File Name,CLASS,X_Min"), "utf-8"),
        (CLEAN.replace("plot/", "C:\\Users\\me\\plot\\"), "utf-8"),
    ],
)
def test_csv_as_spreadsheets_save_it(tmp_path, text, encoding):
    photos(tmp_path, "plot/é.jpg", "other/é.jpg")
    write(tmp_path / "boxes.csv", text, encoding)
    assert boxes(read(tmp_path)) == {"plot/é.jpg": [(RUST, (1.5, 2, 30.25, 40))]}


def test_csv_of_labels(tmp_path):
    photos(tmp_path, "images/a.jpg", "images/b.jpg", "images/c.jpg", "images/d.jpg")
    rows = (
        "a,Maize,MSV,Test\nb,teff,rust,\nc,teff,rust,\nc,teff,healthy,\nd,teff,,\ngone,teff,rust,"
    )
    write(tmp_path / "labels.csv", "image_id,crop,disease,split\n" + rows)
    write(tmp_path / "sample_submission.csv", "image_id,label\nd,4")
    dataset = read(tmp_path)
    found = [(each.label, each.split) for each in dataset.samples]
    assert found == [("corn/streak_virus", "test"), ("teff/rust", None)]
    assert {note.path for note in dataset.skipped} == {"images/c.jpg", "images/d.jpg", "labels.csv"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("filename,label,split\na.jpg,rust,maybe", "line 2: the split must be"),
        ("filename,class,xmin,ymin\na.jpg,rust,1,2", "boxes need the columns"),
        ("filename,label\na.jpg,Pepper, bell", "line 2 has more cells"),
        ("a.jpg,rust", "no header row"),
    ],
)
def test_faulty_csv(tmp_path, text, message):
    write(photos(tmp_path, "a.jpg") / "labels.csv", text)
    with pytest.raises(InputError, match=message):
        read(tmp_path)


def test_pdr2018_merges_severities(tmp_path):
    for part, short, ids in (
        ("trainingset", "train", (18, 19, 3)),
        ("validationset", "validation", (21,)),
    ):
        folder = photos(tmp_path / f"AgriculturalDisease_{part}", *(f"images/{i}.jpg" for i in ids))
        rows = [{"image_id": f"{each}.jpg", "disease_class": each} for each in ids]
        write(folder / f"AgriculturalDisease_{short}_annotations.json", rows)
    dataset = read(tmp_path)
    found = [(each.label, each.split) for each in dataset.samples]
    assert found == [("grape/black_rot", "train")] * 2 + [("grape/esca", "val")]
    assert ["not a grape class" in note.reason for note in dataset.skipped] == [True]


def test_ldd_keeps_only_photos_of_leaf_symptoms(tmp_path):
    content = {
        "leaf.jpg": ["vl_black_rot", "vines_leaf"],
        "bunch.jpg": ["vl_downy_mildew", "vg_grey_mould"],
        "shoot.jpg": ["vl_powdery_mildew", "oidio_tralci"],
        "plain.jpg": ["vines_leaf"],
    }
    photos(tmp_path / "images", *content)
    images = [(file, SIZE, [(n, (1, 1, 9, 9)) for n in names]) for file, names in content.items()]
    write(tmp_path / "annotations/train.json", coco_document(images))
    dataset = read(tmp_path)
    assert boxes(dataset) == {"images/leaf.jpg": [("grape/black_rot", (1, 1, 9, 9))]}
    assert len(dataset.skipped) == 3


def test_fd_confounders_soft_subset_in_three_classes(tmp_path):
    names = ["FD leaf", "ESCA leaf", "confounding leaf", "symptomatic bunch"]
    objects = [(name, (1, 1, 9, 9)) for name in names] + [("symptomatic shoot", (5, 1, 5, 9))]
    for folder in ("soft_CF21", "complete_CS20"):
        builders.write_labelme(photos(tmp_path / folder, "a.jpg"), "a.jpg", SIZE, objects)
    (sample,) = read(tmp_path).samples
    assert sample.name == "soft_CF21/a.jpg"
    expected = ["grape/flavescence_doree", "grape/esca", "grape/confounding"]
    assert [box.label for box in sample.boxes] == expected


def test_mildew_keeps_its_2022_partitions(tmp_path):
    for folder in ("2021/train", "2022/train", "2022/test"):
        root = photos(tmp_path / folder, "a.jpg")
        builders.write_voc(root, "a.jpg", SIZE, [("downy mildew", (1, 1, 9, 9))])
    found = [(s.name, s.split, s.boxes[0].label) for s in read(f"grape-mildew={tmp_path}").samples]
    assert found == [(f"2022/{s}/a.jpg", s, "grape/downy_mildew") for s in ("test", "train")]


def test_class_folders_keep_their_label_beside_boxes(tmp_path):
    photos(tmp_path, "als_1/a.jpg", "healthy_1/b.jpg")
    builders.write_voc(tmp_path / "als_1", "a.jpg", SIZE, [("ALS", (1, 1, 9, 9))])
    found = {p.label: len(p.boxes) for p in load_manifest([str(tmp_path)]).photos}
    assert found == {"bean/angular_leaf_spot": 1, "bean/healthy": 0}
    (boxed,) = load_manifest([str(tmp_path)], DataOptions(task="detect")).photos
    assert boxed.label is None
