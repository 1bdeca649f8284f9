from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, f1_score

from leafedge.formats.model import CLASSIFICATION, DETECTION
from leafedge.formats.result import Answer
from leafedge.imaging.boxes import Box
from leafedge.metrics import classification
from leafedge.metrics.answers import METRICS
from leafedge.metrics.intervals import estimate, wilson
from leafedge.runtime.evaluation import score

ROWS = st.tuples(st.sampled_from("abcd"), st.sampled_from([*"abcef", None]), st.integers(1, 3))


@given(st.lists(ROWS, min_size=1, max_size=30))
def test_figures_are_scikit_learns(rows):
    truth, predicted, counts = zip(*rows, strict=True)
    weights, plain = np.array([counts], float), [label or "error" for label in predicted]

    def f1(labels):
        settings = {"average": "macro", "sample_weight": counts, "zero_division": 0}
        return pytest.approx([f1_score(truth, plain, labels=sorted(labels), **settings)])

    assert classification.macro_f1(truth, predicted, weights) == f1(set(truth))
    assert classification.macro_f1_union(truth, predicted, weights) == f1(
        {*truth, *predicted} - {None}
    )
    assert classification.macro_f1_all(truth, predicted, weights, "abz") == f1("abz")
    expected = accuracy_score(truth, plain, sample_weight=counts)
    assert classification.accuracy(truth, predicted, weights) == pytest.approx([expected])


@pytest.mark.parametrize(("right", "count"), [(0, 5), (7, 10), (20, 20), (180, 236)])
def test_wilsons_interval_is_scipys(right, count):
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert wilson(right / count, count) == pytest.approx(tuple(expected), abs=1e-6)


def accuracy_interval(right, groups):
    predicted = ["a" if each else "b" for each in right]
    return estimate(partial(classification.accuracy, ["a"] * len(predicted), predicted), groups)


def test_intervals_hold_the_true_figure_even_when_photos_come_in_bursts():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(60), 4).astype(str)
    found = [accuracy_interval(np.repeat(rng.random(60) < 0.7, 4), groups) for _ in range(100)]
    assert 88 <= sum(each.low <= 0.7 <= each.high for each in found) < 100


@pytest.mark.parametrize("metric", [classification.macro_f1, classification.macro_f1_union])
def test_macro_f1_intervals_hold_with_few_bursts_a_class(metric):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(81), 3)
    truth, held = groups % 27, 0
    for _ in range(60):
        right = rng.random(243) < np.repeat(rng.beta(7, 3, 81), 3)
        predicted = np.where(right, truth, (truth + rng.integers(1, 27, 243)) % 27)
        found = estimate(partial(metric, list(truth), list(predicted)), list(groups))
        held += found.low <= 0.7 <= found.high
        assert found.high - found.low < 0.22  # Wilson's interval for 81 groups
    assert held >= 54


def answer(number, truth, label, status="ok"):
    return Answer(str(number), "", "farm", str(number), truth, label, 0.9, status)


def wilson_of(part, whole):
    return pytest.approx(tuple(binomtest(part, whole).proportion_ci(method="wilson")), abs=0.06)


def test_the_costliest_mistake_is_a_sick_photo_answered_ok_and_healthy():
    rows = [
        ("bean/rust", "bean/healthy", "ok"),
        ("bean/rust", "tomato/healthy", "ok"),
        ("coffee/rust", "coffee/normal", "ok"),
        ("bean/rust", "bean/healthy", "unsure"),
        ("bean/rust", "bean/unhealthy", "ok"),
        ("bean/rust", "bean/rust", "ok"),
        ("bean/rust", None, "error"),
        ("bean/healthy", "bean/healthy", "ok"),
        ("coffee/normal", "coffee/normal", "ok"),
    ]
    answers = [answer(number, *row) for number, row in enumerate(rows)]
    figure = score(CLASSIFICATION, answers)["sick_ok_healthy"]
    assert figure.value == pytest.approx(3 / 7) and (figure.low, figure.high) == wilson_of(3, 7)
    assert "sick_ok_healthy" not in score(CLASSIFICATION, answers[-2:])


def boxed(number, truth, label, box_score, status="ok"):
    true_boxes, boxes = (Box(truth, (0, 0, 9, 9)),), (Box(label, (0, 0, 9, 9), score=box_score),)
    return replace(answer(number, "", label, status), true_boxes=true_boxes, boxes=boxes)


def test_a_detector_makes_it_by_showing_no_disease():
    answers = [
        boxed(0, "bean/rust", "bean/rust", 0.9),
        boxed(1, "bean/rust", "bean/rust", 0.1),
        boxed(2, "bean/rust", "bean/healthy", 0.9),
        boxed(3, "bean/rust", "bean/rust", 0.1, "retake"),
        boxed(4, "bean/healthy", "bean/healthy", 0.9),
    ]
    assert score(DETECTION, answers, 0.5)["sick_ok_healthy"].value == 0.5
    assert "sick_ok_healthy" not in score(DETECTION, answers)


def test_a_detectors_intervals_count_groups():
    copies = [replace(boxed(n, "bean/rust", "bean/rust", 0.9), group="one") for n in range(40)]
    alone = score(DETECTION, copies[:1], 0.5)
    assert {"ap50:bean/rust", "map50", "ok_share"} < alone.keys()
    for name, figure in score(DETECTION, copies, 0.5).items():
        assert vars(figure) == pytest.approx(vars(alone[name]))


def test_a_macro_f1_that_rests_on_one_photo_of_a_class_is_not_sure():
    def faultless(healthy, rust):
        labels = ["bean/healthy"] * healthy + ["bean/rust"] * rust
        return score(CLASSIFICATION, [answer(n, each, each) for n, each in enumerate(labels)])

    even, skewed = faultless(20, 20), faultless(39, 1)
    assert (even["macro_f1"].low, 1) == wilson_of(40, 40)
    assert skewed["macro_f1"].low < 0.55 and skewed["accuracy"] == even["accuracy"]


@pytest.mark.parametrize("groups", [6, 30])
def test_two_equally_good_models_are_seldom_told_apart(groups):
    rng, told_apart = np.random.default_rng(0), 0

    def model():
        right = np.repeat(rng.random(groups) < 0.8, 3)
        answers = (answer(n, "a/a", "a/a" if each else "a/b") for n, each in enumerate(right))
        return [replace(each, group=str(int(each.id) // 3)) for each in answers]

    for _ in range(100):
        change = METRICS["accuracy"].change([(model(), model())])
        told_apart += not change.low - 1e-9 <= 0 <= change.high + 1e-9
    assert told_apart <= 5


def test_a_faultless_small_test_does_not_claim_certainty():
    assert accuracy_interval([True] * 20, list(map(str, range(20)))).low < 0.85
