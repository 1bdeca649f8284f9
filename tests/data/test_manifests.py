"""Written splits, their extension, test packs and fingerprints."""

import shutil

import pytest
from data.builders import classes, photos, picture, save, sizes, splits, write, write_voc
from PIL import Image

from leafedge._support.errors import InputError
from leafedge.data.duplicates.fingerprints import find_seen, pack_fingerprints
from leafedge.data.load import load_manifest, load_test_photos
from leafedge.data.options import DataOptions
from leafedge.data.splitting.saving import pack_test_sets, write_split

DEFAULTS = DataOptions()


@pytest.fixture
def farm(tmp_path):
    return classes(tmp_path / "farm", {"bean_rust": 20, "healthy": 20})


@pytest.fixture
def stored(tmp_path):
    return tmp_path / "split.json"


def extend(root, stored, options=DEFAULTS):
    return write_split([str(root)], options, stored, extend=stored)


@pytest.mark.parametrize("scheme", ["70/15/15", "80/20"])
def test_a_manifest_is_data_and_keeps_its_split(farm, stored, scheme):
    written = write_split([str(farm)], DataOptions(seed=7, scheme=scheme), stored)
    assert load_manifest([str(stored)]) == written
    assert load_manifest([str(stored)], DataOptions(seed=7, scheme=scheme)) == written


def test_a_changed_photo_is_named(farm, stored):
    write_split([str(farm)], DEFAULTS, stored)
    save(farm / "healthy/25x.jpg")
    with pytest.raises(InputError, match=r"25x\.jpg: the file has changed"):
        load_manifest([str(stored)])


@pytest.mark.parametrize(("scheme", "tested"), [("70/15/15", 12), ("80/20", 16)])
def test_extend_keeps_every_assignment(farm, stored, scheme, tested):
    first = write_split([str(farm)], DataOptions(scheme=scheme), stored)
    classes(farm, {"bean_rust": 20, "healthy": 20}, start=100)
    second = extend(farm, stored, DataOptions(seed=1, scheme=scheme))
    assert splits(first).items() < splits(second).items()
    assert (len(second.photos), sizes(second)["test"]) == (80, tested)


def test_extend_with_only_the_new_folder(farm, stored, tmp_path):
    first = write_split([str(farm)], DEFAULTS, stored)
    second = extend(classes(tmp_path / "june", {"bean_rust": 20}, start=100), stored)
    assert splits(first).items() < splits(second).items()
    assert sizes(second) == {"train": 42, "val": 9, "test": 9}


def test_new_copies_follow_the_earlier_photo(farm, stored):
    first = write_split([str(farm)], DEFAULTS, stored)
    for photo in first.photos:
        with Image.open(photo.path) as image:
            save(photo.path.with_suffix(".png"), image.resize((80, 60)))
    second = extend(farm, stored)
    assert len(second.photos) == 80
    assert len({(photo.path.stem, photo.split) for photo in second.photos}) == 40


def test_extend_never_moves_a_leak_into_an_official_test_set(tmp_path, stored):
    root = classes(tmp_path / "d", {"train/bean_rust": 10, "test/bean_rust": 3})
    shutil.copy(root / "test/bean_rust/10x.jpg", root / "train/bean_rust/old.jpg")
    first = write_split([str(root)], DEFAULTS, stored)
    assert extend(root, stored) == first
    save(root / "train/healthy/new.png", 11)
    shutil.copy(root / "test/bean_rust/12x.jpg", root / "train/healthy/same.jpg")
    second = extend(root, stored)
    assert second.photos == first.photos
    assert {each.path.stem for each in second.left_out} == {"old", "new", "same"}


def test_a_photo_that_goes_missing_returns_to_its_split(farm, stored):
    first = write_split([str(farm)], DEFAULTS, stored)
    gone = first.in_split("test")[0].path
    content = gone.read_bytes()
    gone.unlink()
    assert len(extend(farm, stored).photos) == 39
    classes(farm, {gone.parent.name: 7}, start=100)
    extend(farm, stored)
    gone.write_bytes(content)
    last = extend(farm, stored)
    assert splits(first).items() < splits(last).items()
    assert not last.left_out


def test_a_manifest_of_patches_outlives_the_cache(tmp_path, stored, monkeypatch):
    for stem in "abcd":
        write_voc(
            photos(tmp_path / "d", f"{stem}.jpg"),
            f"{stem}.jpg",
            (64, 48),
            [("rust", (1, 1, 30, 30))],
        )
    options = DataOptions(task="patches")
    write_split([str(tmp_path / "d")], options, stored)
    expected = splits(load_manifest([str(tmp_path / "d")], options))
    monkeypatch.setenv("LEAFEDGE_CACHE", str(tmp_path / "new cache"))
    assert splits(load_manifest([str(stored)])) == expected
    pack_test_sets([str(stored)], DEFAULTS, tmp_path / "pack")
    packed, _ = load_test_photos([str(tmp_path / "pack")])
    assert [expected[photo.id] for photo in packed.photos] == ["test"]


def test_a_pack_is_portable(farm, tmp_path):
    write(farm / "DRAWN_LEAVES.txt", "")
    other = photos(tmp_path / "other", "train/bean_rust/a.jpg", "test/bean_rust/b.jpg?w=6:4")
    specs = [str(farm), str(other)]
    expected = {(p.id, p.region, p.label) for p in load_manifest(specs).in_split("test")}
    pack_test_sets(specs, DEFAULTS, tmp_path / "pack")
    archive = shutil.make_archive(str(tmp_path / "stick"), "zip", tmp_path, "pack")
    moved = (tmp_path / "pack").rename(tmp_path / "moved")
    shutil.rmtree(farm)
    for carried in (moved, archive):
        manifest, _ = load_test_photos([str(carried)])
        assert {(p.id, p.region, p.label) for p in manifest.photos} == expected
        assert manifest.synthetic_regions == ("farm",)
        assert all(photo.path.name.replace(".", "").isalnum() for photo in manifest.photos)


def test_fingerprints_know_copies_and_nothing_else(farm, tmp_path):
    save(farm / "healthy/blank.png", Image.new("RGB", (40, 40), "grey"))
    trained = load_manifest([str(farm)]).photos
    (farm / "bean_rust/3x.jpg").rename(photos(tmp_path / "new/rust", "other.jpg") / "same.jpg")
    blob = pack_fingerprints(trained)
    assert len(blob) < 50 * len(trained)
    save(
        tmp_path / "new/rust/turned.jpg", picture(1, (90, 70)).transpose(Image.Transpose.ROTATE_90)
    )
    save(tmp_path / "new/rust/same blank.png", Image.new("L", (40, 40), "grey"))
    save(tmp_path / "new/rust/other blank.png", Image.new("RGB", (40, 40), "white"))
    new = load_test_photos([str(tmp_path / "new")])[0].photos
    seen = find_seen(blob, new)
    assert {p.path.stem for p in new if p.id in seen} == {"same", "turned", "same blank"}
    assert find_seen(pack_fingerprints([]), new) == set()
    with pytest.raises(InputError, match="damaged"):
        find_seen(blob[:-1], new)
