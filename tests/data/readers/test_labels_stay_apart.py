"""Two labels merge only by spelling, by a known alias or by the user's map, in any encoding."""

import os
import zipfile

import pytest
from data.builders import (
    labels,
    photos,
    read,
    run,
    save,
    write,
    write_labelme,
    write_voc,
    write_yolo,
)

from leafedge._support.errors import InputError

CHINESE, RUSSIAN = ("灰斑病", "叶斑病"), ("парша", "ржавчина")


def labelled(root, names, encoding="utf-8"):
    photos(root, *(f"{at}.jpg" for at in range(len(names))))
    rows = "".join(f"{at}.jpg,{name}\n" for at, name in enumerate(names))
    return write(root / "labels.csv", f"file,label\n{rows}", encoding).parent


def diseases(dataset):
    return [label.partition("/")[2] for label in labels(dataset).values()]


def test_a_map_and_healthy_reach_only_the_label_with_that_sign(tmp_path):
    root = labelled(tmp_path / "d", ["rust-", "rust+++", "rust", "1-5", "15"])
    rules = write(tmp_path / "map.yaml", '"rust-": healthy\n15: scab')
    expected = ["healthy", "rust_plus_plus_plus", "rust", "1_5", "scab"]
    assert diseases(read(root, crop="bean", labels=rules)) == expected
    assert diseases(read(root, crop="bean", healthy=("Rust -",)))[:3] == expected[:3]


def test_a_stored_model_keeps_its_label_while_it_stands_for_one_class(tmp_path):
    stored = ("cassava/spot_5", "cassava/mosaic_disease_cmd", "cassava/healthy")
    root = labelled(tmp_path / "a", ["spot >5%", "Mosaic Disease (CMD)", "healthy"])
    assert diseases(read(root, crop="cassava")) == ["spot_gt_5_percent", "mosaic", "healthy"]
    assert tuple(labels(read(root, model_labels=stored)).values()) == stored
    assert tuple(labels(read(root, crop="cassava", manifest_labels=stored)).values()) == stored
    both = labelled(tmp_path / "b", ["spot >5%", "spot <5%"])
    assert len(set(diseases(read(both, model_labels=stored)))) == 2


def test_labels_that_differ_before_a_slash_do_not_merge(tmp_path):
    with pytest.raises(InputError, match="rust/severe and scab/severe would both become"):
        read(labelled(tmp_path, ["rust/severe", "scab/severe"]), crop="bean")


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (CHINESE, "gbk"),
        (RUSSIAN, "cp1251"),
        (("黒星病", "赤星病"), "cp932"),
        (("roña", "œil"), "cp1252"),
    ],
)
def test_text_that_is_not_utf_8_needs_its_encoding(tmp_path, names, encoding):
    root = labelled(tmp_path / "d", ["rust", *names], encoding)
    with pytest.raises(InputError, match=r"csv, line 3 is not UTF-8 text: '1\.jpg,.*--encoding"):
        read(root)
    rules = write(tmp_path / "map.yaml", f"{names[0]}: étiolé", "utf-8-sig")
    assert diseases(read(root, encoding=encoding, labels=rules)) == ["rust", "étiolé", names[1]]


@pytest.mark.parametrize("writer", [write_voc, write_labelme, write_yolo])
def test_one_annotation_in_another_encoding_stops_the_command(tmp_path, writer):
    root = photos(tmp_path, "a.jpg", "b.jpg")
    for file, label in (("a.jpg", "rust"), ("b.jpg", "XYZ")):
        writer(root, file, (64, 48), [(label, (1, 1, 9, 9))])
    for path in (each for each in root.iterdir() if each.suffix != ".jpg"):
        write(path, path.read_text().replace("XYZ", "парша"), "cp1251")
    with pytest.raises(InputError, match="is not UTF-8"):
        read(root)
    assert read(root, encoding="cp1251").samples[1].boxes[0].label == "plant/парша"


def test_a_class_folder_whose_name_is_not_utf_8_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"is not UTF-8\. Rename its folder"):
        read(photos(tmp_path, os.fsdecode("парша/a.jpg".encode("cp1251")), "healthy/b.jpg"))


def test_an_encoding_never_garbles_a_utf_8_file(tmp_path):
    with pytest.raises(InputError, match="is UTF-8, which --encoding cp1251 would garble"):
        read(labelled(tmp_path, RUSSIAN), encoding="cp1251")


@pytest.mark.parametrize(("encoding", "message"), [("gkb", "not known"), ("gbk", "not GBK")])
def test_a_wrong_encoding(tmp_path, encoding, message):
    refused = run("inspect", labelled(tmp_path, ["café"], "cp1252"), "--encoding", encoding)
    assert refused.exit_code == 2 and message in refused.stderr


@pytest.mark.parametrize(("names", "encoding"), [(CHINESE, "gbk"), (("表", "予"), "cp932")])
def test_names_in_a_zip(tmp_path, names, encoding):
    """In cp932, the second byte of both names is a backslash."""
    archive, stand_ins = tmp_path / "d.zip", {}
    with zipfile.ZipFile(archive, "w") as opened:
        for letter, name in zip("QZ", names, strict=True):
            stand_in = f"{letter * len(name.encode(encoding))}/leaf.jpg"
            stand_ins[stand_in.encode()] = f"{name}/leaf.jpg".encode(encoding)
            opened.write(save(tmp_path / "a.jpg"), stand_in)
    for stand_in, name in stand_ins.items():  # zipfile itself writes only UTF-8
        archive.write_bytes(archive.read_bytes().replace(stand_in, name))
    assert set(diseases(read(archive, encoding=encoding))) == set(names)
    with pytest.raises(InputError, match=r"files in .*d\.zip, line 1 is not UTF-8.*--encoding"):
        read(archive)
