import shutil
import uuid
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
from data.builders import classes, photos, picture, save, sizes, splits, write, write_voc
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from leafedge._support.errors import InputError
from leafedge.data.load import load_labelled_photos, load_manifest, load_test_photos
from leafedge.data.options import DataOptions
from leafedge.data.splitting.stratify import assign_folds, stratify
from leafedge.formats.manifest import Photo
from leafedge.imaging.boxes import Box


def load(*roots, **options):
    return load_manifest(list(map(str, roots)), DataOptions(**options))


def groups(manifest):
    found = defaultdict(set)
    for photo in manifest.photos:
        found[photo.group].add(photo.path.name)
    return sorted((names for names in found.values() if len(names) > 1), key=min)


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    return classes(tmp_path_factory.mktemp("farm"), {"bean_rust": 100, "healthy": 20})


def test_70_15_15_is_stratified(farm):
    counts = Counter((photo.label, photo.split) for photo in load(farm).photos)
    assert [counts["bean/rust", each] for each in ("train", "val", "test")] == [70, 15, 15]
    assert [counts["bean/healthy", each] for each in ("train", "val", "test")] == [14, 3, 3]


def test_80_20_has_one_test_set_and_five_disjoint_folds(farm):
    folds = [load(farm, scheme="80/20", fold=fold) for fold in range(5)]
    assert len({frozenset(p.id for p in each.in_split("test")) for each in folds}) == 1
    assert sizes(folds[0])["test"] == 24
    validated = [photo.id for each in folds for photo in each.in_split("val")]
    assert len(validated) == len(set(validated)) == 96
    assert {sizes(each)["val"] for each in folds} == {19, 20}


def test_a_split_depends_on_content_and_seed_only(farm, tmp_path):
    moved = tmp_path / "elsewhere"
    for number, path in enumerate(sorted(farm.rglob("*.jpg"), reverse=True)):
        (moved / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, moved / path.parent.name / f"{number}y.jpg")
    other = classes(tmp_path / "other", {"bean_rust": 9}, start=500)
    assert splits(load(farm)).items() <= splits(load(other, moved)).items()
    assert splits(load(farm)) != splits(load(farm, seed=1))


@pytest.mark.parametrize(
    ("official", "scheme", "expected", "tested"),
    [
        (("train", "val", "test"), None, (20, 20, 20), "test"),
        (("train", "test"), None, (17, 3, 20), "test"),
        (("train", "valid"), None, (17, 3, 20), "valid"),
        (("train",), None, (14, 3, 3), "train"),
        (("train", "val", "test"), "80/20", (32, 8, 20), "test"),
    ],
)
def test_official_splits(tmp_path, official, scheme, expected, tested):
    manifest = load(
        classes(tmp_path, {f"{each}/bean_rust": 20 for each in official}), scheme=scheme
    )
    assert tuple(sizes(manifest)[each] for each in ("train", "val", "test")) == expected
    assert {photo.path.parts[-3] for photo in manifest.in_split("test")} == {tested}


def test_test_outranks_validation_and_validation_outranks_train(tmp_path):
    for split in ("train", "val", "test"):
        save(tmp_path / split / "rust/everywhere.jpg", picture(1, (64 + len(split), 48)))
    save(tmp_path / "val/rust/twice.jpg", 2)
    save(tmp_path / "train/healthy/turned.png", picture(2).transpose(Image.Transpose.ROTATE_90))
    save(tmp_path / "train/rust/own.jpg", 3)
    manifest = load(tmp_path)
    kept = {(photo.split, photo.path.stem) for photo in manifest.photos}
    assert kept == {("test", "everywhere"), ("val", "twice"), ("train", "own")}
    assert len(manifest.left_out) == 3
    assert all("a copy of the" in each.reason for each in manifest.left_out)


def test_copies_in_another_region_never_reach_training(farm, tmp_path):
    shutil.copytree(farm, tmp_path / "repack/test")
    manifest = load(farm, tmp_path / "repack")
    assert set(sizes(manifest)) == {"test"}
    assert len(manifest.left_out) == 102


def test_augmented_copies_are_known_by_name(tmp_path):
    together = [
        {f"a_jpg.rf.{digit * 32}.jpg" for digit in "01"},
        {"leaf.JPG", "leaf_new30degFlipLR.JPG", "leaf - Copy (2).jpg", "leaf_aug_3.jpg"},
        {"rusty_aug_0_1734.jpg", "rusty_aug_0_22.jpg", "rusty_aug7.jpg", "rusty_aug_flip.png"},
    ]
    photos(
        tmp_path / "rust",
        *together[0],
        *together[1],
        *together[2],
        "leafy.jpg",
        f"b_jpg.rf.{'2' * 32}.jpg",
    )
    assert groups(load(tmp_path)) == together


def test_namesakes_in_two_splits_are_not_copies(tmp_path, caplog):
    manifest = load(
        photos(tmp_path, *(f"{s}/rust/{n}.jpg" for s in ("train", "test") for n in (1, 2)))
    )
    assert (len(manifest.photos), manifest.left_out) == (4, ())
    assert "right before or after" not in caplog.text


def test_group_column(tmp_path):
    classes(tmp_path, {"bean_rust": 12})
    write(
        tmp_path / "plants.csv", "file,group\n" + "\n".join(f"{n}x.jpg,p{n % 3}" for n in range(12))
    )
    assert groups(load(tmp_path)) == [{f"{n}x.jpg" for n in range(r, 12, 3)} for r in range(3)]


@pytest.mark.parametrize("kind", ["json", "csv"])
def test_plantvillage_leaf_maps(tmp_path, kind):
    leaves = {"RS_HL 10": "1.0", "RS_HL 500": "1.0", "RS_HL 900": "2.0"}
    photos(tmp_path / "raw/color/Apple___healthy", *(f"u___{shot}.JPG" for shot in leaves))
    if kind == "json":
        entries = {shot.lower(): [f"Apple___healthy:::{leaf}"] for shot, leaf in leaves.items()}
        write(tmp_path / "leaf-map.json", entries)
    else:
        rows = "".join(f'"{shot}.JPG","{leaf}"\n' for shot, leaf in leaves.items())
        write(tmp_path / "leaf_grouping/Apple healthy.csv", '"File Name","Leaf #"\n' + rows)
    assert groups(load(tmp_path)) == [{"u___RS_HL 10.JPG", "u___RS_HL 500.JPG"}]


def shot(seed, number):
    """One of several shots of the scene that `seed` draws, each nearer and turned further."""
    scene = picture(seed, (200, 200)).rotate(4 * (number % 7), Image.Resampling.BICUBIC)
    margin, shift = 25 + 3 * (number % 4), 4 * (number % 9) - 16
    return scene.crop((margin + shift, margin, 200 - margin + shift, 200 - margin))


NAMINGS = {
    "numbers": lambda n: (f"IMG_{n:04}.jpg", None),
    "times in names": lambda n: (f"IMG_20260504_09{n // 3:02}{20 * (n % 3):02}.jpg", None),
    "EXIF times": lambda n: (f"{n}x.jpg", f"2026:05:04 09:{n // 20:02}:{3 * (n % 20):02}"),
    "neither": lambda n: (f"{n}x.jpg", None),
}


@pytest.mark.parametrize("naming", NAMINGS.values(), ids=NAMINGS)
def test_the_pictures_decide_what_is_a_burst(tmp_path, naming):
    scenes = [1] * 10 + [2] * 50 + list(range(10, 40))
    names = []
    for number, seed in enumerate(scenes):
        name, taken = naming(number)
        names.append(save(tmp_path / "rust" / name, shot(seed, number), taken=taken).name)
    assert sorted(groups(load(tmp_path)), key=len) == [set(names[:10]), set(names[10:60])]


def test_a_video_of_a_walk_is_cut_into_blocks_of_neighbours(tmp_path):
    row = Image.fromarray(np.hstack([picture(seed, (96, 96)) for seed in range(16)]))
    for n in range(120):
        save(tmp_path / f"rust/{n}.jpg", row.crop((12 * n, 0, 12 * n + 96, 96)))
    manifest = load(tmp_path)
    blocks = [sorted(int(name[:-4]) for name in names) for names in groups(manifest)]
    assert sum(map(len, blocks)) == 120
    assert all(5 <= len(block) <= 20 and block[-1] - block[0] < len(block) for block in blocks)
    assert set(sizes(manifest)) == {"train", "val", "test"}


def test_plantvillages_shot_numbers_are_believed(tmp_path):
    names = [f"{uuid.UUID(int=n)}___RS_HL {n}.JPG" for n in (10, 11, 13, *range(100, 190, 10))]
    assert groups(load(photos(tmp_path / "healthy", *names).parent)) == [set(names[:3])]


def test_burst_neighbours_across_official_splits_are_reported_and_kept(tmp_path, caplog):
    names = ["train/rust/IMG_0100.jpg", "test/rust/IMG_0101.jpg", "val/rust/IMG_0300.jpg"]
    assert sizes(load(photos(tmp_path, *names))) == {"train": 1, "val": 1, "test": 1}
    assert "1 validation or test photos were taken right before" in caplog.text


@pytest.mark.parametrize("by", ["day", "folder"])
def test_whole_visits_are_held_out(tmp_path, by):
    for day in range(1, 8):
        for label in ("bean_rust", "healthy"):
            for hour in (8, 16):
                path = tmp_path / f"visit {day}" / label / f"{hour}x.jpg"
                save(path, taken=f"2024:05:0{day} {hour:02}:00:00")
    manifest = load(tmp_path, group_by=by)
    assert {photo.label for photo in manifest.photos} == {"bean/rust", "bean/healthy"}
    assert len({(photo.path.parts[-3], photo.split) for photo in manifest.photos}) == 7
    assert sizes(manifest) == {"train": 20, "val": 4, "test": 4}


def test_group_by_needs_visits(farm):
    with pytest.raises(InputError, match="at least 3 days"):
        load(farm, group_by="day")


def test_group_by_applies_to_every_dataset_and_photo(tmp_path):
    for name, days in (("north", 3), ("south", 2)):
        for day in range(1, days + 1):
            save(tmp_path / name / f"bean_rust/{day}x.jpg", taken=f"2024:05:0{day} 08:00:00")
    by_day = DataOptions(group_by="day")
    with pytest.raises(InputError, match=r"--group-by day needs .* 3 days.*south has 2"):
        load_manifest([str(tmp_path / "north"), str(tmp_path / "south")], by_day)
    save(tmp_path / "north/bean_rust/undated.jpg")
    with pytest.raises(InputError, match=r"such as bean_rust/undated\.jpg"):
        load_manifest([str(tmp_path / "north")], by_day)


def test_datasets_without_a_crop_are_merged_only_on_request(tmp_path):
    farms = [
        str(classes(tmp_path / name, {"roya": 2, "healthy": 2}, start))
        for name, start in (("north", 0), ("south", 10))
    ]
    with pytest.raises(InputError, match=r"north and south name no crop.*--crop"):
        load_manifest(farms)
    load_manifest(farms, DataOptions(crop="plant")).save(tmp_path / "both.json")
    stored = load_manifest([str(tmp_path / "both.json")])
    assert {photo.label for photo in stored.photos} == {"plant/roya", "plant/healthy"}


def test_small_classes_and_single_regions_are_named(tmp_path, caplog):
    manifest = load(classes(tmp_path, {"bean_rust": 3, "healthy": 1}))
    assert sizes(manifest) == {"train": 2, "val": 1, "test": 1}
    assert "cannot be scored: bean/healthy" in caplog.text
    assert "do not predict accuracy on a new farm" in caplog.text


def test_patches_are_split_by_their_photo(tmp_path):
    corners = [(0, 0, 20, 10), (30, 20, 60, 45)]
    for seed in range(10):
        save(tmp_path / f"{seed}x.png", seed)
        write_voc(
            tmp_path, f"{seed}x.png", (64, 48), zip(("bean rust", "healthy"), corners, strict=True)
        )
    with pytest.raises(InputError, match="--task patches"):
        load(tmp_path)
    whole, patches = load(tmp_path, task="detect"), load(tmp_path, task="patches")
    sources = {photo.id: photo for photo in whole.photos}
    assert len(patches.photos) == 20
    assert patches == load(tmp_path, task="patches")
    for patch in patches.photos:
        source = sources[patch.source]
        assert (patch.split, patch.group) == (source.split, source.group)
        with Image.open(patch.path) as cut, Image.open(source.path) as photo:
            assert cut.tobytes() == photo.crop(corners[patch.label == "bean/healthy"]).tobytes()


def test_which_photos_are_tested(farm, tmp_path):
    official = classes(tmp_path / "official", {"train/healthy": 3, "test/healthy": 2}, start=700)
    manifest, chosen = load_test_photos([f"all={farm}", str(official)])
    assert Counter(p.region for p in manifest.in_split("test")) == {"all": 120, "official": 2}
    assert chosen == {"all": "every photo (no test split)", "official": "the official test split"}


def group_of(manifest):
    return {photo.id: photo.group for photo in manifest.in_split("test")}


@pytest.mark.parametrize("official", [("",), ("train", "test"), ("train", "val")])
def test_testing_and_splitting_make_the_same_groups(tmp_path, official):
    root = tmp_path / "farm"
    for number in range(90):
        folder = official[number % 3 == 0] if len(official) > 1 else ""
        save(
            root / folder / "bean_rust" / f"IMG_{number:04}.jpg",
            shot(number // 9, number),
            taken=f"2024:06:01 09:0{number // 60}:{number % 60:02}",
        )
    shutil.copy(first := next(root.rglob("IMG_0000.jpg")), first.with_name("again.jpg"))
    split = load(root)
    expected = group_of(split)
    assert 1 < len(set(expected.values())) < len(expected) or len(official) == 1
    assert expected.items() <= group_of(load_test_photos([str(root)])[0]).items()
    split.save(tmp_path / "split.json")
    assert group_of(load_test_photos([str(tmp_path / "split.json")])[0]) == expected
    if len(official) > 1:
        assert group_of(load_test_photos([str(root / official[1])])[0]) == expected


def test_labelled_photos_are_all_kept_and_grouped_across_splits(tmp_path, caplog):
    classes(tmp_path, {"train/bean_rust": 3, "test/healthy": 2})
    save(tmp_path / "test/bean_rust/again.png", 0)
    manifest = load_labelled_photos([str(tmp_path)])
    assert sizes(manifest) == {None: 6} and groups(manifest) == [{"0x.jpg", "again.png"}]
    assert not caplog.text


def fake(number, label, group, boxes=()):
    return Photo(f"{number:064x}", Path(), "farm", label, boxes, group=str(group))


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 6)), max_size=60), st.randoms())
def test_folds_keep_groups_whole_and_classes_even_in_any_order(group_list, random):
    members = [
        (label, group) for group, (label, size) in enumerate(group_list) for _ in range(size)
    ]
    items = [fake(number, *member) for number, member in enumerate(members)]
    folds = dict(zip(items, assign_folds(items, 5, 0), strict=True))
    assert len({(photo.group, fold) for photo, fold in folds.items()}) == len(group_list)
    for label in {label for label, _ in group_list}:
        counts = [
            sum(p.label == label and f == fold for p, f in folds.items()) for fold in range(5)
        ]
        assert max(counts) - min(counts) <= max(n for each, n in group_list if each == label)
    random.shuffle(items)
    assert dict(zip(items, assign_folds(items, 5, 0), strict=True)) == folds


@given(st.integers(0, 1000))
def test_multilabel_stratification_spreads_a_rare_box_class(seed):
    def contents(n):
        return ["common"] * (1 + n % 5) + ["some"] * (n % 3 == 0) + ["rare"] * (n % 10 == 0)

    items = [fake(n, None, n, tuple(Box(c, (0, 0, 1, 1)) for c in contents(n))) for n in range(200)]
    parts = stratify(items, [0.7, 0.15, 0.15], seed)
    counts = Counter((b.label, part) for p, part in zip(items, parts, strict=True) for b in p.boxes)
    for label in ("common", "some", "rare"):
        total = sum(counts[label, part] for part in range(3))
        shares = [counts[label, part] / total for part in range(3)]
        assert shares == pytest.approx([0.7, 0.15, 0.15], abs=0.05)
