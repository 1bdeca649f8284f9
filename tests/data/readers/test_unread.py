"""An annotation file that is not understood stops the command, and other files do not."""

import json

import pytest
from data.builders import coco_document, labels, photos, read, run, voc_xml, write, write_table

from leafedge._support.errors import InputError
from leafedge.data.options import FORMATS
from leafedge.data.readers import _READERS

NAMES = ("upload/12/leaf_a.jpg", "upload/13/leaf_b.jpg")
COCO = json.dumps(coco_document([("leaf_a.jpg", (64, 48), [("rust", (1, 1, 9, 9))])]))


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("create.json", [{"image": "leaf_a.jpg", "annotations": [{"label": "rust"}]}]),
        ("via.json", {"leaf_a.jpg1234": {"regions": []}}),
        ("by_stem.json", {"leaf_a": "rust", "leaf_b": "healthy"}),
        ("cut.json", COCO[:-9]),
        ("elsewhere.json", COCO.replace("leaf_a", "renamed")),
        ("ann/leaf_a.jpg.json", {"objects": [{"classTitle": "rust"}]}),
        ("export.ndjson", '{"file": "leaf_a.jpg"}\n{"file": "leaf_b.jpg"}'),
        ("metadata.jsonl", '{"file_name": "leaf_a.jpg", "text": "a rusty leaf"}'),
        ("dlib.xml", '<dataset><image file="leaf_a.jpg"><box/></image></dataset>'),
        ("truth.yaml", "leaf_a.jpg: rust\nleaf_b.jpg: healthy"),
        ("list.txt", "upload/12/leaf_a.jpg 0\nupload/13/leaf_b.jpg 1"),
        ("upload/12/leaf_a.txt", "0 .5 .5 .2 .2"),
        ("befund.csv", "Foto;Befund\nleaf_a.jpg;Rost"),
        ("befund.csv", "file,split,Befund\nleaf_a.jpg,train,Rost"),
        ("spaces.csv", "file label\nleaf_a.jpg rust\nleaf_b.jpg healthy"),
        ("list.txt", "leaf_a.jpg late blight\nleaf_b.jpg early blight"),
        ("table.csv", "leaf_a.jpg,rust\nleaf_b.jpg,healthy"),
        ("table.csv", "file,label\nleaf_a.jpg,\nleaf_b.jpg,"),
        ("table.csv", "file,label\nrenamed.jpg,rust"),
        ("labels.csv", "file,label\n"),
        ("labels.csv", ""),
        ("survey.xlsx", "cut short"),
        ("survey.xls", "an old workbook"),
        ("imagelabels.mat", "MATLAB"),
    ],
)
def test_it_is_named_and_format_folders_is_a_way_out(tmp_path, file, content):
    write(photos(tmp_path, *NAMES) / file, content)
    refused = run("inspect", tmp_path)
    assert refused.exit_code == 2 and file in refused.stderr
    assert len(read(tmp_path, format="folders").samples) == 2


@pytest.mark.parametrize("classes", [("healthy", "bean_rust"), ("buena", "roya")])
def test_harmless_files_do_not_stop_it(tmp_path, classes):
    photos(tmp_path, f"{classes[0]}/1.jpg", f"{classes[1]}/2.jpg", f"{classes[1]}/leaf_a.jpg")
    photos(tmp_path, f"{classes[1]}/{classes[1]}.jpg", "cover.jpg")
    expected = labels(read(tmp_path))
    answer = {"path": "leaf_a.jpg", "status": "ok", "label": "bean/rust", "site": "known"}
    for file, content in {
        "README.md": "See leaf_a.jpg",
        "LICENSE.txt": "Free",
        "notes.txt": "leaf_a.jpg is blurred",
        "about.txt": "We took these in May.\nleaf_a.jpg is blurred.\nÉté 2024",
        f"{classes[0]}/1.txt": "A caption",
        "labels.txt": "\n".join(classes),
        "stats.csv": f"class,count\n{classes[0]},1\n{classes[1]},2",
        "quoted.csv": 'a,"b\nc,d',
        "sizes.csv": f"path,class\n{classes[0]}/,{classes[0]}",
        "metadata.json": {"title": "Beans", "image": "cover.jpg", "counts": {"1": 2}},
        "torn.json": '{"title": ',
        "config.yaml": "epochs: 2",
        "md5sums.txt": f"{'0' * 32}  {classes[1]}/leaf_a.jpg\n",
        "files.csv": "filename\nleaf_a.jpg",
        "answers.jsonl": answer,
        "log.csv": "time,status,label,confidence,snapshot\n1,ok,bean/rust,0.9,leaf_a.jpg",
    }.items():
        write(tmp_path / file, content, "cp1252")
    write_table(tmp_path / "budget.xlsx", [["item", "cost"], ["bags", 2]])
    assert labels(read(tmp_path)) == expected


@pytest.mark.parametrize(
    ("file", "content"),
    [("t.csv", "nr,Befund\n1,Rost\n2,Rost\n3,gesund"), ("t.json", {"1": "a", "2": "b", "3": "a"})],
)
def test_photos_that_are_only_numbered(tmp_path, file, content):
    write(photos(tmp_path, "up/1.jpg", "up/2.jpg", "up/3.jpg") / file, content)
    with pytest.raises(InputError, match=file):
        read(tmp_path)


def test_one_table_that_is_understood_does_not_excuse_another(tmp_path):
    write(photos(tmp_path, *NAMES, "leaf_c.jpg") / "may.csv", "file,label\nleaf_a.jpg,rust")
    write(tmp_path / "places.csv", "file,latitude\nleaf_a.jpg,0.3")
    assert len(read(tmp_path).samples) == 1
    with pytest.raises(InputError, match=r"places\.csv, line 2: a quote"):
        read(write(tmp_path / "places.csv", 'file,group\nleaf_a.jpg,"1\nleaf_b.jpg,2').parent)
    (tmp_path / "places.csv").unlink()
    write(tmp_path / "june.csv", "file,Befund\nleaf_b.jpg,healthy\nleaf_c.jpg,rust")
    with pytest.raises(InputError, match=r"june\.csv"):
        read(tmp_path)
    assert len(read(tmp_path, label_column="Befund").samples) == 3


def test_format_chooses_between_two_that_are_understood(tmp_path):
    write(photos(tmp_path, *NAMES, "up/leaf_c.jpg") / "boxes.json", COCO)
    for stem in ("leaf_b", "leaf_c"):
        document = voc_xml(f"{stem}.jpg", (64, 48), [("scab", (1, 1, 9, 9))])
        write(tmp_path / f"{stem}.xml", document)
    with pytest.raises(InputError, match=r"leaf_b\.xml mentions.*--data-format"):
        read(tmp_path)
    assert [each.name for each in read(tmp_path, format="coco").samples] == [NAMES[0]]
    assert [each.name for each in read(tmp_path, format="voc").samples] == [
        "up/leaf_c.jpg",
        NAMES[1],
    ]
    with pytest.raises(InputError, match="no yolo annotations"):
        read(tmp_path, format="yolo")


def test_json_records_are_read_once_the_user_names_a_column(tmp_path):
    write(photos(tmp_path, *NAMES) / "rows.json", [{"foto": "leaf_a.jpg", "mal": "bean rust"}])
    with pytest.raises(InputError, match=r"rows\.json.*--label-column"):
        read(tmp_path)
    assert labels(read(tmp_path, label_column="mal")) == {NAMES[0]: "bean/rust"}


def test_gvlids_metadata_is_known_not_to_hold_its_labels(tmp_path):
    root = photos(tmp_path / "GVLiD/DATASET", "esca/leaf_a.jpg", "healthy/leaf_b.jpg")
    write(root / "metadata.json", [{"Image": "leaf_a.jpg", "Disease_Type": "Healthy"}])
    assert list(labels(read(root)).values()) == ["grape/esca", "grape/healthy"]


def test_every_format_has_a_reader():
    assert (*_READERS, "folders") == FORMATS
