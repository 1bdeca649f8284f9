"""Tables as competitions, survey tools and people write them."""

import openpyxl
import pytest
from data.builders import boxes, coco_document, labels, photos, read, write, write_table
from hypothesis import given, settings
from hypothesis import strategies as st

from leafedge._support.errors import InputError
from leafedge.data.files import photo_index
from leafedge.data.files.photo_index import PhotoIndex

RUST, HEALTHY = "bean/rust", "bean/healthy"
BOTH = {"a.jpg": RUST, "b.jpg": HEALTHY}


def table(root, text, name="labels.csv"):
    """With a photo for each row."""
    stems = {line.split(",")[0].removesuffix(".jpg") for line in text.splitlines()[1:]}
    write(photos(root, *(f"{stem}.jpg" for stem in stems)) / name, text)
    return root


@pytest.mark.parametrize(
    "text",
    [
        "filename, Healthy, Rust, Unlabeled\na.jpg, 0, 1, 0\nb.jpg, 1, 0, 0\nc.jpg, 0, 0, 1",
        "image_id,healthy,rust,notes\na,0.0,1.0,wet\nb,1.0,,\nc,1.0,1.0,both",
        "photo,sana,rust\na.jpg,FALSE,TRUE\nb.jpg,TRUE,FALSE",
    ],
)
def test_one_hot(tmp_path, text):
    assert labels(read(table(tmp_path, text), crop="bean")) == BOTH


def test_columns_of_remarks_are_not_classes(tmp_path):
    with pytest.raises(InputError, match="--label-column"):
        read(table(tmp_path, "file,Befund,inside,outside\na.jpg,Rost,1,0\nb.jpg,gesund,0,1"))


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("label_num_to_disease_map.json", {"0": "healthy", "1": "Bean Rust", "2": "mold"}),
        ("label_map.json", {"0": "healthy", "1": "rust", "comment": "checked"}),
        ("class_indices.json", {"healthy": 0, "rust": 1}),
        ("labels.json", {"id2label": {"0": "healthy", "1": "rust"}}),
        ("classes.txt", "# ours\nhealthy\nrust"),
        ("label_names.txt", "1 rust\n0 healthy"),
        ("classes.csv", "id,name\n0,healthy\n1,rust"),
        ("data.yaml", "names: [healthy, rust]"),
        ("label_map.pbtxt", "item { id: 0 name: 'healthy' }\nitem { id: 1 name: 'rust' }"),
    ],
)
def test_numbered_labels_take_their_names(tmp_path, file, content):
    write(table(tmp_path, "image_id,label\na,1.0\nb,0", "train.csv") / file, content)
    write(tmp_path / "class_counts.json", {"healthy": 1, "rust": 0})
    assert labels(read(tmp_path, crop="bean")) == BOTH
    assert labels(read(tmp_path / "train.csv", crop="bean")) == BOTH


def test_ids_of_classes_are_not_those_of_photos(tmp_path):
    table(tmp_path, "file,label\n0.jpg,1\n1.jpg,0")
    write(tmp_path / "classes.csv", "id,label\n0,healthy\n1,bean rust")
    assert labels(read(tmp_path)) == {"0.jpg": RUST, "1.jpg": HEALTHY}


def test_numbered_labels_named_in_another_column(tmp_path):
    table(tmp_path, "Filename,Label,Species\na.jpg,7,Bean rust\nb.jpg,3,Healthy")
    assert labels(read(tmp_path)) == BOTH


def test_numbers_stay_for_a_model_or_a_labels_file_that_has_them(tmp_path):
    root = table(tmp_path / "d", "file,label\na.jpg,1\nb.jpg,0")
    write(root / "classes.txt", "sound\nrust")
    stored = read(root, model_labels=("bean/0", "bean/1"))
    assert labels(stored) == {"a.jpg": "bean/1", "b.jpg": "bean/0"}
    assert labels(read(root, crop="bean", healthy=("0",))) == BOTH
    assert labels(read(root, crop="bean", healthy=("sound",))) == BOTH
    assert labels(read(root, crop="bean", labels=write(tmp_path / "l.yaml", "0: healthy"))) == BOTH


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("map.json", {"1": "rust"}, "no name for the label 2"),
        ("classes.txt", "a\nb\nc", "whether its first class is 0 or 1"),
    ],
)
def test_a_name_map_in_doubt(tmp_path, file, content, message):
    write(table(tmp_path, "file,label\na.jpg,1\nb.jpg,2") / file, content)
    with pytest.raises(InputError, match=message):
        read(tmp_path)


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("xmin,ymin,width,height", "16,12,32,24"),
        ("x,y,width,height", "16,12,32,24"),
        ("x,y,w,h,width,height", "32,24,64,48,128,96"),
        ("bbox_x,bbox_y,bbox_width,bbox_height", "16,12,32,24"),
        ("x_center,y_center,width,height", ".5,.5,.5,.5"),
        ("width,height,bbox", '64,48,"[16.0, 12.0, 32.0, 24.0]"'),
    ],
)
def test_boxes_by_place_and_size(tmp_path, headings, cells):
    table(tmp_path, f"image_id,class,{headings}\na,bean rust,{cells}")
    assert boxes(read(tmp_path)) == {"a.jpg": [(RUST, (16, 12, 48, 36))]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,class,x,y,w,h\na.jpg,rust,.2,.2,.3,.3", "corner or its centre"),
        ('file,class,xmin,ymin,w,h\na.jpg,rust,"1,200",2,30,30', "thousands separator"),
        ("file,class,disease\na.jpg,sick,rust\nb.jpg,sick,scab", "--label-column"),
        ("file,label,disease\na.jpg,rust,rust\nb.jpg,rust,scab", "--label-column"),
        ("file,label,category\na.jpg,rust,healthy\nb.jpg,healthy,rust", "--label-column"),
        ("file,label,class_id\na.jpg,rust,1\nb.jpg,scab,1", "--label-column"),
        ("file,plant,label\na.jpg,teff,rust\nb.jpg,enset,rust", "--crop-column 'plant'"),
        ("front,back,label\na.jpg,b.jpg,rust\nb.jpg,a.jpg,rust", "--image-column"),
        ('file,label,notes\na.jpg,rust,"wet\nb.jpg,rust,', "line 2: a quote"),
        ('file,label,notes\na.jpg,rust,"wet\nb.jpg,rust,5"\nc.jpg,rust,', "line 2: a quote"),
        ('file,"label\na.jpg,rust\nb.jpg,rust', "line 1: a quote"),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(table(tmp_path, text))


def test_label_columns_that_agree_need_no_option(tmp_path):
    text = "file,label,diagnosis,class_id\na.jpg,rust,Rust,4\nb.jpg,healthy,,2"
    assert labels(read(table(tmp_path, text), crop="bean")) == BOTH


def test_a_models_crop_does_not_stand_in_for_a_column_of_unknown_crops(tmp_path):
    table(tmp_path, "file,plant,label\na.jpg,teff,rust\nb.jpg,enset,rust")
    with pytest.raises(InputError, match="--crop-column"):
        read(tmp_path, model_labels=("teff/rust", "teff/healthy"))


@pytest.mark.parametrize("size", ["64,48", "48,64", "4000,3000"])
@pytest.mark.parametrize("place", ["32.58,0.34", "-74.1,-4.6", "0.2,0.9"])
def test_a_position_beside_the_photos_size_is_no_box(tmp_path, place, size):
    rows = f"a.jpg,rust,{place},{size}\nb.jpg,healthy,{place},{size}"
    dataset = read(table(tmp_path, f"file,label,x,y,width,height\n{rows}"), crop="bean")
    assert labels(dataset) == BOTH and not any(each.boxes for each in dataset.samples)


def test_a_stale_csv_does_not_overrule_its_workbook(tmp_path):
    table(tmp_path, "file,label\na.jpg,rust\nb.jpg,rust")
    write_table(tmp_path / "labels.xlsx", [["file", "label"], ["a.jpg", "rust"], ["b.jpg", "scab"]])
    assert labels(read(tmp_path, crop="bean")) == {"a.jpg": RUST}


def test_a_note_may_span_lines(tmp_path):
    text = (
        'file,label,notes\na.jpg,"bean rust" ,"wet,\nsee below, left, top"\nb.jpg,healthy,5" long'
    )
    write(photos(tmp_path, "a.jpg", "b.jpg") / "labels.csv", text)
    assert labels(read(tmp_path)) == BOTH


@pytest.mark.parametrize("heading", ["plant", "Species", "Cultivo"])
def test_a_column_of_crops(tmp_path, heading):
    table(tmp_path, f"file,{heading},disease\na.jpg,tomato,late blight\nb.jpg,Potato,late blight")
    assert set(labels(read(tmp_path)).values()) == {"tomato/late_blight", "potato/late_blight"}


def test_a_column_of_numbered_plants_groups_them(tmp_path):
    table(tmp_path, "file,plant,label\na.jpg,P1,bean rust\nb.jpg,P2,healthy")
    assert [(s.label, s.given_group) for s in read(tmp_path).samples] == [
        (RUST, "P1"),
        (HEALTHY, "P2"),
    ]


@pytest.mark.parametrize("value", ["N/A", "n/a", "#N/A", "NaN", "NULL", "?", "-", "#REF!", "<NA>"])
def test_a_missing_value_is_no_class_group_or_split(tmp_path, value):
    rows = f"a.jpg,bean,rust,{value},{value}\nb.jpg,{value},healthy,,\nc.jpg,bean,{value},,"
    dataset = read(table(tmp_path, f"file,crop,label,group,split\n{rows}"))
    assert labels(dataset) == BOTH and not dataset.samples[0].given_group
    assert [note.path for note in dataset.skipped] == ["c.jpg"]


def test_a_dash_is_a_class_beside_a_plus_or_when_the_user_says_so(tmp_path):
    assert len(read(table(tmp_path / "a", "file,label\na.jpg,+\nb.jpg,-")).samples) == 2
    table(tmp_path / "b", "file,label\na.jpg,rust\nb.jpg,-")
    assert labels(read(tmp_path / "b", crop="bean", healthy=("-",))) == BOTH


@pytest.mark.parametrize("file", ["survey.csv", "survey.xlsx"])
def test_kobotoolbox(tmp_path, file):
    photos(tmp_path / "team/attachments/form", "u1/my_leaf-9_5.jpg", "u2/my_leaf-9_5.jpg")
    header = ["start", "Photo", "Photo_URL", "Crop grown?", "What do you see?", "_id", "_uuid"]
    rows = [
        ["2025-02-03", "my leaf-9_5.jpg", "https://forms.example/7/", "teff", "rust", 1, "u2"],
        ["2025-02-03", "my leaf-9_5.jpg", "https://forms.example/8/", "enset", "wilt", 2, "u1"],
    ]
    write_table(tmp_path / file, [header, *rows])
    with pytest.raises(InputError, match=rf"{file} names photos.*What do you see.*--label-column"):
        read(tmp_path)
    dataset = read(tmp_path, label_column="what do you see?", crop_column="Crop grown?")
    assert list(labels(dataset).values()) == ["enset/wilt", "teff/rust"]


def test_an_edited_kobotoolbox_submission_may_keep_its_first_folder(tmp_path):
    photos(tmp_path / "attachments", "u1/leaf.jpg", "u2/leaf.jpg", "u4/leaf.jpg")
    rows = [("rust", "u9", "uuid:u2"), ("healthy", "u1", "uuid:u1"), ("blight", "u4", "uuid:u3")]
    header = ["Photo", "label", "_uuid", "meta/rootUuid"]
    write_table(tmp_path / "survey.csv", [header, *(["leaf.jpg", *row] for row in rows)])
    assert list(labels(read(tmp_path, crop="bean")).values()) == [HEALTHY, RUST, "bean/blight"]


def test_a_misspelled_column_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"--label-column: no table .* 'desease'"):
        read(table(tmp_path, "file,label,disease\na.jpg,1,rust"), label_column="desease")


def test_a_workbook_with_a_title_notes_and_numbers_for_names(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Photos")
    for row in (["Survey"], [], [None, "Image", "Label"], [None, 7.0, "rust"], [None, 8, "#N/A"]):
        sheet.append(row)
    book.save(photos(tmp_path, "7.jpg", "8.jpg") / "labels.xlsx")
    write(tmp_path / "~$labels.xlsx", "Excel's lock")
    for data in (tmp_path, tmp_path / "labels.xlsx"):
        assert labels(read(data, crop="bean")) == {"7.jpg": RUST}


@pytest.mark.parametrize("lists", [("test",), ("train", "val"), ("train", "val", "test")])
@pytest.mark.parametrize("format", ["csv", "json"])
def test_folds_are_not_splits(tmp_path, lists, format):
    names = [f"{stem}.jpg" for stem in "abc"]
    photos(tmp_path, *names, "held.jpg")
    files = {} if "test" in lists else {"test": ["held.jpg"]}
    for fold in range(3):
        parts = {"test": [names[fold]], "val": [names[fold - 1]], "train": [names[fold - 2]]}
        parts["test"] += ["held.jpg"] * (fold == 0)
        files |= {f"{split}_fold{fold}": parts[split] for split in lists}
    for stem, listed in files.items():
        rows = "".join(f"{name},rust\n" for name in listed)
        images = [(name, (64, 48), [("rust", (1, 1, 9, 9))]) for name in listed]
        content = f"file,label\n{rows}" if format == "csv" else coco_document(images)
        write(tmp_path / f"{stem}.{format}", content)
    held_out = {s.name: s.split for s in read(tmp_path).samples if s.split in ("val", "test")}
    assert held_out == ({} if "test" in lists else {"held.jpg": "test"})


def test_two_test_lists_are_still_a_test_set(tmp_path):
    for stem, name in zip("abc", ("train", "test_north", "test_south"), strict=True):
        table(tmp_path, f"file,label\n{stem}.jpg,rust", f"{name}.csv")
    assert [each.split for each in read(tmp_path).samples] == ["train", "test", "test"]


@pytest.mark.parametrize("reference", ["C:/old/plant{}/leaf.jpg", "leaf.jpg"])
def test_matching_namesakes_takes_a_few_steps_for_each(monkeypatch, reference):
    steps, parts = [], photo_index._parts
    monkeypatch.setattr(photo_index, "cache", lambda function: function)
    monkeypatch.setattr(photo_index, "_parts", lambda path: steps.append(1) or parts(path))
    names = [f"plant{number}/leaf.jpg" for number in range(300)]
    index = PhotoIndex(names)
    for number, name in enumerate(names):
        assert index.best_for(reference.format(number), f"plant{number}/a.xml") == [name]
    assert len(steps) < 20 * len(names)


@settings(max_examples=50)
@given(st.sets(st.lists(st.sampled_from("abA"), max_size=3).map(lambda p: "/".join([*p, "x.jpg"]))))
def test_a_whole_path_finds_its_own_photo(names):
    index = PhotoIndex(names)
    assert all(index.best_for(name, "labels.csv") == [name] for name in names)
