"""Two labels merge only by spelling, by a known alias or by the user's map, in any encoding."""

import zipfile

import pytest
from data.builders import labels, photos, read, run, save, write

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
    ("names", "encoding"), [(CHINESE, "gbk"), (RUSSIAN, "cp1251"), (("黒星病", "赤星病"), "cp932")]
)
def test_text_in_another_encoding(tmp_path, caplog, names, encoding):
    root = labelled(tmp_path / "d", names, encoding)
    rules = write(tmp_path / "map.yaml", f"{names[0]}: étiolé")  # Unicode stays Unicode
    assert diseases(read(root, encoding=encoding, labels=rules)) == ["étiolé", names[1]]
    assert "--encoding" not in caplog.text
    assert len(set(diseases(read(root)))) == 2
    assert caplog.text.count("csv: the text is not Unicode") == 1 and "--encoding" in caplog.text


def test_western_text_needs_no_option(tmp_path, caplog):
    assert diseases(read(labelled(tmp_path, ["Roña", "œil"], "cp1252"))) == ["roña", "œil"]
    assert "cp1252 is assumed, which gives 'Roña'" in caplog.text


@pytest.mark.parametrize(("encoding", "message"), [("gkb", "not known"), ("gbk", "nor gbk")])
def test_a_wrong_encoding(tmp_path, encoding, message):
    refused = run("inspect", labelled(tmp_path, ["café"], "cp1252"), "--encoding", encoding)
    assert refused.exit_code == 2 and message in refused.stderr


@pytest.mark.parametrize(("names", "encoding"), [(CHINESE, "gbk"), (("表", "予"), "cp932")])
def test_names_in_a_zip(tmp_path, caplog, names, encoding):
    """In cp932, the second byte of both names is a backslash."""
    archive, stand_ins = tmp_path / "d.zip", {}
    with zipfile.ZipFile(archive, "w") as opened:
        for letter, name in zip("QZ", names, strict=True):
            stand_in = f"{letter * len(name.encode(encoding))}/leaf.jpg"
            stand_ins[stand_in.encode()] = f"{name}/leaf.jpg".encode(encoding)
            opened.write(save(tmp_path / "a.jpg"), stand_in)
    for stand_in, name in stand_ins.items():  # zipfile itself writes only UTF-8
        archive.write_bytes(archive.read_bytes().replace(stand_in, name))
    for reads in (1, 2):  # the second is from the cache
        assert len(set(diseases(read(archive)))) == 2
        assert caplog.text.count("cp437 is assumed") == reads
    assert set(diseases(read(archive, encoding=encoding))) == set(names)
