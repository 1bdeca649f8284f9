"""The exports of CVAT, Label Studio, LabelMe, Hugging Face and YOLO's tools."""

import json
import math
import sys
from contextlib import suppress

import pytest
from data.builders import (
    boxes,
    coco_document,
    labels,
    photos,
    read,
    save,
    studio_region,
    studio_task,
    write,
    write_table,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from leafedge._support.errors import InputError
from leafedge.data.load import load_manifest
from leafedge.data.readers.shapes import around_ellipse, around_rectangle

SIZE = (64, 48)
RUST, HEALTHY = "bean/rust", "bean/healthy"
BOX = (16, 12, 48, 36)
STUDIO = ["annotation_id", "annotator", "id", "image", "lead_time"]


def cvat(root, *images):
    write(root / "annotations.xml", f"<annotations><meta/>{''.join(images)}</annotations>")
    return root


def choice(*names, control="choice"):
    return {"from_name": control, "type": "choices", "value": {"choices": list(names)}}


@pytest.mark.parametrize(
    ("shape", "xyxy"),
    [
        ('<polygon label="rust" points="16,20;30,12;48,36"/>', BOX),
        ('<ellipse label="rust" cx="32" cy="24" rx="16" ry="12"/>', BOX),
        ('<mask label="rust" rle="1, 2" left="16" top="12" width="32" height="24"/>', BOX),
        ('<box label="rust" xtl="16" ytl="12" xbr="48" ybr="36" rotation="90"/>', (20, 8, 44, 40)),
    ],
)
def test_cvat_shapes(tmp_path, shape, xyxy):
    photos(tmp_path, "images/a.jpg", "images/b.jpg")
    cvat(tmp_path, f'<image name="a.jpg">{shape}</image>', '<image name="b.jpg"/>')
    found = boxes(read(tmp_path, crop="bean"))
    assert found == {"images/a.jpg": [(RUST, xyxy)], "images/b.jpg": []}


def test_cvat_project_with_tags_and_names_that_repeat_in_its_subsets(tmp_path):
    photos(tmp_path, "images/Train/a.jpg", "images/Test/a.jpg", "images/Train/b.jpg")
    cvat(
        tmp_path,
        '<image name="a.jpg" subset="Train"><tag label="bean rust"/></image>',
        '<image name="a.jpg" subset="Test"><tag label="healthy"/></image>',
        '<image name="b.jpg" subset="Train"/>',
    )
    found = [(each.label, each.split, each.boxes) for each in read(tmp_path).samples]
    assert found == [(HEALTHY, "test", None), (RUST, "train", None)]


def test_cvat_label_in_an_attribute_and_video_tracks(tmp_path):
    box = '<box label="leaf" xtl="16" ytl="12" xbr="48" ybr="36">{}</box>'
    box = box.format('<attribute name="state">bean rust</attribute>')
    cvat(photos(tmp_path, "task/a.jpg"), f'<image name="a.jpg">{box}</image>')
    assert boxes(read(tmp_path, label_column="state")) == {"task/a.jpg": [(RUST, BOX)]}
    with pytest.raises(InputError, match="tracks of a video"):
        read(cvat(tmp_path, '<track label="rust"><box frame="0"/></track>'))


def test_cvat_yolo_takes_its_splits_from_obj_data(tmp_path):
    write(tmp_path / "obj.names", "bean rust\n")
    write(tmp_path / "obj.data", "classes = 1\nTrain = data/a.txt\nValidation = data/b.txt\n")
    for subset in "ab":
        write(photos(tmp_path / f"obj_{subset}_data", "0.jpg") / "0.txt", "0 .5 .5 .5 .5")
        write(tmp_path / f"{subset}.txt", f"data/obj_{subset}_data/0.jpg\n")
    dataset = read(tmp_path)
    assert [each.split for each in dataset.samples] == ["train", "val"] and not dataset.skipped


@given(st.floats(1, 50), st.floats(1, 50), st.floats(-360, 360))
def test_the_box_around_a_turned_shape_touches_it(across, down, degrees):
    def extent(points):
        turned = [point * complex(math.cos(angle), math.sin(angle)) for point in points]
        xs, ys = [each.real for each in turned], [each.imag for each in turned]
        return pytest.approx((min(xs), min(ys), max(xs), max(ys)), abs=0.1)

    angle, steps = math.radians(degrees), [math.radians(step) for step in range(0, 360, 2)]
    corners = [0, across, down * 1j, across + down * 1j]
    assert around_rectangle((0, 0, across, down), degrees, (0, 0)) == extent(corners)
    rim = [complex(across * math.cos(step), down * math.sin(step)) for step in steps]
    assert around_ellipse((0, 0), (across, down), degrees) == extent(rim)


def test_label_studio_choices_are_the_annotators_own(tmp_path):
    photos(tmp_path / "upload/12", "a.jpg", "b b.jpg", "c.jpg", "d.jpg", "e.jpg")
    photos(tmp_path, "other/b b.jpg")
    tasks = [
        studio_task("/data/upload/12/0a1b2c3d-a.jpg", choice("bean rust", control="state")),
        studio_task("/data/local-files/?d=12/b%20b.jpg", choice("healthy", control="state")),
        studio_task("s3://bucket/c.jpg?v=1", choice("healthy"), was_cancelled=True),
        studio_task("d.jpg", choice("healthy", "bean rust", control="state")),
        {"data": {"image": "e.jpg"}, "annotations": [], "predictions": [{"result": [choice("x")]}]},
    ]
    tasks[0]["data"]["label"] = "imported"
    dataset = read(write(tmp_path / "project.json", tasks).parent)
    assert labels(dataset) == {"upload/12/a.jpg": RUST, "upload/12/b b.jpg": HEALTHY}
    assert dataset.format == "label-studio" and len(dataset.skipped) == 4


def test_label_studio_with_two_questions_asks_which(tmp_path):
    answers = choice("bean rust", control="what"), choice("sharp", control="focus")
    write(photos(tmp_path, "upload/a.jpg") / "project.json", [studio_task("a.jpg", *answers)])
    with pytest.raises(InputError, match=r"'what', 'focus'.*--label-column"):
        read(tmp_path)
    assert labels(read(tmp_path, label_column="what")) == {"upload/a.jpg": RUST}


@pytest.mark.parametrize("file", ["full.json", "min.json", "project.csv"])
@pytest.mark.parametrize(
    "values",
    [
        [{"points": [[25, 25], [75, 50], [50, 75]], "polygonlabels": ["rust"]}],
        [{"x": 50, "y": 50, "radiusX": 25, "radiusY": 25, "ellipselabels": ["rust"]}],
        [{"x": 75, "y": 25, "width": 37.5, "height": 200 / 3, "rotation": 90, "labels": ["rust"]}],
        [
            {"x": 25, "y": 25, "width": 50, "height": 50} | more
            for more in ({}, {"labels": ["rust"]})
        ],
    ],
)
def test_label_studio_regions(tmp_path, file, values):
    photos(tmp_path, "a.jpg", "background.jpg", "unseen.jpg")
    flat = [value | {"original_width": 64, "original_height": 48} for value in values]
    rows = [[1, 1, 1, "a.jpg", 2.5, flat], [2, 1, 2, "background.jpg", 1, ""]]
    rows.append(["", "", 3, "unseen.jpg", "", ""])
    if file == "full.json":
        regions = [studio_region(SIZE, **value) for value in values]
        write(tmp_path / file, [studio_task("a.jpg", *regions), studio_task("background.jpg")])
    elif file == "min.json":
        write(tmp_path / file, [dict(zip([*STUDIO, "tag"], row, strict=True)) for row in rows])
    else:
        rows[0][-1] = json.dumps(flat)
        write_table(tmp_path / file, [[*STUDIO, "tag", "batch"], *([*r, "May"] for r in rows)])
    dataset = read(tmp_path, crop="bean")
    assert boxes(dataset) == {"a.jpg": [(RUST, BOX)], "background.jpg": []}
    assert not dataset.box_faults


def test_label_studio_csv_of_choices(tmp_path):
    photos(tmp_path, "photos/a.jpg", "photos/b.jpg")
    rows = [
        [1, 1, 1, "/data/upload/1/79a20551-a.jpg", 2.5, "Bean rust"],
        [2, 1, 2, "/data/upload/1/79a20552-b.jpg", 2.5, '{"choices": ["healthy", "rust"]}'],
    ]
    write_table(tmp_path / "project.csv", [[*STUDIO, "sentiment"], *rows])
    assert labels(read(tmp_path)) == {"photos/a.jpg": RUST}


KEYS = "value choices taxonomy x y width height points radiusX labels bbox category original_width"
VALUES = st.recursive(
    st.sampled_from([None, 0, 25, "rust", "", True]),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
    max_leaves=12,
)


@settings(max_examples=60)
@given(value=VALUES)
def test_any_json_in_an_export_is_read_or_refused(tmp_path_factory, value):
    region = {"x": 1, "y": 1, "width": 9, "height": 9, "labels": ["rust"]}
    objects = {"bbox": [[1, 1, 9, 9]], "category": ["rust"]}
    changed = value if isinstance(value, dict) else {}
    results = [value, {"value": value}, studio_region(SIZE, **region | changed)]
    for file, content in {
        "project.json": [studio_task("a.jpg", *results)],
        "metadata.jsonl": {"file_name": "a.jpg", "objects": objects | changed, "label": value},
    }.items():
        root = tmp_path_factory.getbasetemp() / f"any-{file}"
        write(save(root / "a.jpg", 1).with_name(file), content)
        with suppress(InputError):
            assert len(read(root).samples) == 1


def test_labelme_flags(tmp_path):
    for stem, chosen in {"a": ["roya"], "b": ["sana"], "c": [], "d": ["roya", "sana"]}.items():
        flags = {name: name in chosen for name in ("__ignore__", "roya", "sana")}
        save(tmp_path / f"day 1/{stem}.jpg")
        write(tmp_path / f"day 1/{stem}.json", {"flags": flags, "shapes": []})
    found = labels(read(tmp_path, crop="coffee"))
    assert found == {"day 1/a.jpg": "coffee/roya", "day 1/b.jpg": "coffee/healthy"}


def test_a_flag_that_is_a_remark_does_not_replace_class_folders(tmp_path):
    photos(tmp_path, "bean_rust/a.jpg", "healthy/b.jpg")
    write(tmp_path / "bean_rust/a.json", {"flags": {"blurry": True}, "shapes": []})
    assert list(labels(read(tmp_path)).values()) == [RUST, HEALTHY]


def test_huggingface_numbers_are_named_by_the_dataset_card(tmp_path):
    photos(tmp_path, "train/a.jpg", "train/b.jpg")
    found = [{"bbox": [[16, 12, 32, 24]], "category": [1]}, {"bbox": [], "category": []}]
    rows = [["file_name", "objects"], ["a.jpg", found[0]], ["b.jpg", found[1]]]
    write_table(tmp_path / "train/metadata.jsonl", rows)
    field = "{name: category, dtype: {class_label: {names: {'0': healthy, '1': bean rust}}}}"
    card = f"---\ndataset_info:\n  features:\n  - name: objects\n    sequence: [{field}]\n---\nText"
    write(tmp_path / "README.md", card)
    assert boxes(read(tmp_path)) == {"train/a.jpg": [(RUST, BOX)], "train/b.jpg": []}


def test_boxes_that_fit_only_as_corners_are_read_so(tmp_path, caplog):
    found = {"bbox": [[30, 20, 60, 40], [40, 30, 50, 45]], "category": ["bean rust"] * 2}
    rows = [["file_name", "objects"], ["a.jpg", found]]
    write_table(photos(tmp_path, "a.jpg") / "metadata.jsonl", rows)
    assert [list(xyxy) for _, xyxy in boxes(read(tmp_path))["a.jpg"]] == found["bbox"]
    assert "read as xmin" in caplog.text


@pytest.fixture
def parquet(tmp_path):
    arrow, files = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    features = {"info": {"features": {"labels": {"names": ["healthy", "bean_rust"]}}}}
    (tmp_path / "d/data").mkdir(parents=True)
    for split, numbers in {"train": [1, 0, 1], "validation": [0], "test": [-1]}.items():
        images = [{"bytes": save(tmp_path / "a").read_bytes(), "path": "a.jpg"} for _ in numbers]
        table = arrow.table({"image": images, "labels": numbers})
        table = table.replace_schema_metadata({"huggingface": json.dumps(features)})
        files.write_table(table, tmp_path / f"d/data/{split}-00000-of-00001.parquet")
    return tmp_path / "d"


def test_photos_inside_parquet(parquet):
    found = [(each.label, each.split) for each in read(parquet).samples]
    assert found == [(RUST, "train"), (HEALTHY, "train"), (RUST, "train"), (HEALTHY, "val")]
    assert all(photo.path.is_file() for photo in load_manifest([str(parquet)]).photos)
    assert len(list(parquet.rglob("*.*"))) == 3


def test_parquet_that_cannot_be_read_is_named(parquet, monkeypatch):
    write(parquet / "data/test-00000-of-00001.parquet", "version https://git-lfs")
    with pytest.raises(InputError, match=r"test-0.* is not a complete Parquet"):
        read(parquet)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"\[parquet\]"):
        read(parquet)


@pytest.mark.parametrize(
    ("shape", "keypoints"),
    [
        ("kpt_shape: [2, 2]", ".3 .3 .4 .4"),
        ("kpt_shape: [2, 3]", ".3 .3 1 0 0 0"),
        ("", ".3 .3 2 .4 .4 1"),
        ("", ".3 .3 1"),
    ],
)
def test_yolo_poses(tmp_path, shape, keypoints):
    write(photos(tmp_path, "a.jpg", "b.jpg") / "a.txt", f"0 .5 .5 .5 .5 {keypoints}")
    write(tmp_path / "b.txt", "")
    write(tmp_path / "data.yaml", f"names: [bean rust]\n{shape}")
    assert boxes(read(tmp_path)) == {"a.jpg": [(RUST, BOX)], "b.jpg": []}


def two_yolo_classes(root, first, second):
    for stem, index in (("a", first), ("b", second)):
        write(photos(root, f"{stem}.jpg") / f"{stem}.txt", f"{index} .5 .5 .5 .5")
    return root


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("# my classes\nhealthy\nrust", 0),
        ("\nhealthy  # green\n \nrust\n\n", 0),
        ("0: healthy\n1: rust", 0),
        ("\nhealthy\nrust", 1),  # as a tool that counts the empty line numbers them
    ],
)
def test_comments_and_empty_lines_do_not_shift_class_names(tmp_path, text, first):
    write(two_yolo_classes(tmp_path, first, first + 1) / "classes.txt", text)
    assert boxes(read(tmp_path, crop="bean")) == {"a.jpg": [(HEALTHY, BOX)], "b.jpg": [(RUST, BOX)]}


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("classes.txt", "# mine\nhealthy\nrust\nscab", "classes.txt, line 1: it is unclear"),
        ("data.yaml", "names:\n 1: rust\n 2: scab\n 1: mold", "line 4 gives 1 again"),
        ("data.yaml", "names:\n 1: rust\n 2: scab\n 01: mold", "names class 1 twice"),
        ("data.yaml", "names: [a, b, c]\nnames: [c, b, a]", "line 2 gives names again"),
    ],
)
def test_class_names_in_doubt(tmp_path, file, text, message):
    write(two_yolo_classes(tmp_path, 1, 2) / file, text)
    with pytest.raises(InputError, match=message):
        read(tmp_path)


@pytest.mark.parametrize("prefix", ["a1b2c300-", "a1b2c300__"])
@pytest.mark.parametrize("format", ["yolo", "coco"])
def test_label_studios_exports_find_the_original_photos(tmp_path, prefix, format):
    photos(tmp_path / "originals", "IMG_1.jpg", "row 2 (b).jpg", "unfinished.jpg")
    stems = [f"{prefix}IMG_1", f"{prefix}row_2_b"]
    if format == "yolo":
        write(tmp_path / "classes.txt", "rust")
        for stem in stems:
            write(tmp_path / f"labels/{stem}.txt", "0 0.25 0.25 0.5 0.5")
    else:
        drawn = [("rust", (0, 0, 32, 24))]
        images = [(f"images/{stem}.jpg", (64, 48), drawn) for stem in stems]
        write(tmp_path / "result.json", coco_document(images))
    found = boxes(read(tmp_path, crop="bean"))
    assert list(found.values()) == [[("bean/rust", (0, 0, 32, 24))]] * 2
    assert [name.rpartition("/")[2] for name in found] == ["IMG_1.jpg", "row 2 (b).jpg"]
