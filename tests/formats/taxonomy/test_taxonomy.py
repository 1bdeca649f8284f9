import re
from collections import Counter

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from leafedge.formats.taxonomy.catalogue import catalogue, recognise
from leafedge.formats.taxonomy.crops import known_labels, multi_crop_paper_labels
from leafedge.formats.taxonomy.labels import crop_of, disease_of
from leafedge.formats.taxonomy.resolve import canonical_crop, resolve_labels, suggestions
from leafedge.formats.taxonomy.signs import label_key

TABLE_II = (
    "apple 4, bell_pepper 2, blueberry 1, cherry 2, corn 6, grape 4, orange 1, peach 2, potato 3, "
    "soybean 1, raspberry 1, strawberry 2, squash 1, tomato 9, cassava 5, bean 3, cashew 3, "
    "banana 6"
)


def test_the_multi_crop_papers_18_crops_and_56_classes():
    labels = multi_crop_paper_labels()
    expected = {crop: int(count) for crop, count in map(str.split, TABLE_II.split(", "))}
    assert Counter(map(crop_of, labels)) == expected
    assert len(set(labels) & set(known_labels())) == 56


def test_the_catalogue_has_the_papers_18_datasets_and_ibean():
    assert len(catalogue().keys() - {"ibean"}) == 18


@pytest.mark.parametrize("key", catalogue())
def test_each_entry_is_recognised_and_maps_onto_the_taxonomy(key):
    for label_set in catalogue()[key].label_sets:
        # Those without a telltale label need their name.
        names = [key] if label_set.telltales == [] else []
        assert recognise(list(label_set.labels), names)[1] == label_set.labels
        unknown = {each for each in label_set.labels.values() if "/" in each} - set(known_labels())
        assert unknown <= {"banana/jahaji_leaf", "banana/malbhog_leaf"}


@pytest.mark.parametrize(
    "labels",
    [
        ["healthy", "downy mildew", "powdery mildew"],
        ["healthy", "black rot", "leaf blight"],
        ["grape leaf", "grape bunch"],
        ["esca", "healthy", "rust", "scab", "canker"],
    ],
)
def test_common_words_do_not_give_a_dataset_away(labels):
    assert recognise(labels) == (None, {})


def test_a_label_that_two_crops_use_is_not_guessed():
    assert "healthy_1" not in recognise(["als_1", "als_2", "MLB_1", "MLB_2", "healthy_1"])[1]


@pytest.mark.parametrize(
    ("raw", "crop", "label"),
    [
        ("Grape__LeafBlight", None, "grape/leaf_blight"),
        ("Isariopsis Leaf Spot", "grapes", "grape/leaf_blight"),
        ("Black Measles", "grape", "grape/esca"),
        ("Corn___Common_rust", None, "corn/common_rust"),
        ("Late blight (potato)", None, "potato/late_blight"),
        ("Tomato_Late_blight", "coffee", "tomato/late_blight"),
        ("Coffee leaf rust", None, "coffee/leaf_rust"),
        ("Teff___Rust", "coffee", "teff/rust"),
        ("teff rust", "Teff", "teff/rust"),
        ("Healthy Leaves", "rice", "rice/healthy"),
        ("Sweet potato scab", None, "sweet_potato/scab"),
        # Near misses must not become the known class.
        ("orange rust", "sugarcane", "sugarcane/orange_rust"),
        ("unhealthy", "tomato", "tomato/unhealthy"),
        ("not healthy", "tomato", "tomato/not_healthy"),
        ("blight", "potato", "potato/blight"),
        ("rust", "maize", "corn/rust"),
        ("Tomato leaf", None, "tomato/leaf"),
        ("Corn Common Rust (CR)", None, "corn/common_rust"),
        ("common_rust_(cr)", "maize", "corn/common_rust"),
        ("Northern Leaf Blight [NCLB]", "maize", "corn/northern_leaf_blight"),
        ("Tomato mosaic virus (ToMV)", None, "tomato/mosaic_virus"),
        ("Corn___Tar Spot (TS)", None, "corn/tar_spot"),
        ("Bean rust (R)", None, "bean/rust_r"),
        ("Bean rust (MR)", None, "bean/rust_mr"),
        ("Bean rust (brown)", None, "bean/rust_brown"),
        ("early blight", None, "plant/early_blight"),
        ("Ржавчина", "пшеница", "пшеница/ржавчина"),
    ],
)
def test_resolving(raw, crop, label):
    assert resolve_labels([raw], crop) == {raw: label}


def test_a_bare_label_takes_its_siblings_crop_only_when_all_fit():
    assert resolve_labels(["bean_rust", "healthy"], "coffee")["healthy"] == "bean/healthy"
    assert resolve_labels(["bean_rust", "healthy", "phoma"])["healthy"] == "plant/healthy"
    assert resolve_labels(["orange rust", "healthy"])["healthy"] == "plant/healthy"
    assert resolve_labels(["bean_rust", "apple scab", "healthy"])["healthy"] == "plant/healthy"


def test_known_labels_resolve_to_themselves():
    assert all(raw == label for raw, label in resolve_labels(known_labels()).items())


@given(st.text(min_size=1))
def test_any_text_becomes_a_label(raw):
    label = resolve_labels([raw])[raw]
    assert crop_of(label) and disease_of(label)
    assert label.count("/") == 1
    assert label == label.lower()
    assert not any(character.isspace() for character in label)


def test_crop_names_and_suggestions():
    assert [canonical_crop(name) for name in ("Maize", "Finger Millet")] == [
        "corn",
        "finger_millet",
    ]
    assert suggestions("potato/blight") == ["potato/late_blight", "potato/early_blight"]


@pytest.mark.parametrize(
    "names",
    [
        ["rust", "rust+", "rust++", "rust-", "rust--", "rust +/-", "rust?", "rust*", "rust ★"],
        ["rust (+)", "rust (-)", "rust 1", "rust -1", "rust +1", "-rust"],
        ["-1", "1", "+1", "1.5", "1-5", "15", "+", "-", "++"],
        ["<5%", ">5%", "≤5%", "≥5%", "5%", "=5%", "~5%"],
        ["Leaf Spot (LSA)", "Leaf Spot (LSB)", "Leaf Spot"],
        ["healthy", "healthy?", "healthy-"],
    ],
)
def test_signs_keep_labels_apart(names):
    assert len(set(resolve_labels(names, "bean").values())) == len(names)
    assert len(set(map(label_key, names))) == len(names)


@pytest.mark.parametrize(
    "names",
    [
        [
            "Late blight",
            "late-blight",
            "Late - Blight",
            "late_blight_",
            "LateBlight",
            "late blight.",
        ],
        ["rust-", "Rust -", "rust\u2212", "rust (\u2013)"],
        ["rust 1", "rust-1", "rust_1", "Rust #1"],
    ],
)
def test_spelling_does_not(names):
    assert len(set(resolve_labels(names, "potato").values())) == 1
    assert len(set(map(label_key, names))) == 1


@given(st.text("+-<>%", max_size=3), st.text("+-<>%", max_size=3))
def test_any_two_endings_of_signs_differ(one, other):
    assume(one != other and not any(re.search("-[^-]", each) for each in (one, other)))
    assert len(set(resolve_labels([f"rust{one}", f"rust{other}"], "bean").values())) == 2
