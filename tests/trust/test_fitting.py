"""The limits of `ok`, on made-up outputs whose true reliability is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafedge.formats.model import ModelSpec, tree_of
from leafedge.imaging.preprocess import Preprocessing
from leafedge.runtime.tasks.classification import ClassDecoder
from leafedge.trust.evidence import evidence_weights, group_folds
from leafedge.trust.fitting import Calibration, HeldOut, conformal_limit

LABELS = np.array(["bean/healthy", "bean/rust", "bean/spot"])
MODEL = ModelSpec("classify", tuple(LABELS), tree_of(LABELS), "flat", Preprocessing(8, 8, 8), {})


def calibrated(logits, truth, groups=None, regions=None, target=0.85):
    count = len(truth)
    photos = HeldOut(
        outputs={"logits": np.array(logits, float), "familiarity": np.ones((count, 3))},
        labels=LABELS[truth],
        groups=np.arange(count) if groups is None else groups,
        strata=np.zeros(count) if regions is None else np.array(regions),
    )
    return Calibration(ClassDecoder(MODEL), photos).fit(target)


def honest(count, spread, seed=0):
    """Logits whose softmax is the true chance of each class, and classes drawn from it."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, spread, (count, 3))
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(1)


def right_when_ok(trust, logits, truth):
    scaled = np.exp(logits / trust.temperature)
    answered = scaled.max(1) / scaled.sum(1) >= trust.min_confidence
    return (logits.argmax(1) == truth)[answered].mean()


def test_the_temperature_undoes_overconfidence():
    logits, truth = honest(2000, 2.5)
    assert calibrated(3 * logits, truth).temperature == pytest.approx(3, rel=0.1)


def test_the_hard_region_sets_the_threshold():
    field, truth = honest(1000, 1.5)
    lab_truth = np.arange(5000) % 3
    trust = calibrated(
        [*field, *np.eye(3)[lab_truth] * 6],
        [*truth, *lab_truth],
        regions=["field"] * 1000 + ["lab"] * 5000,
        target=0.9,
    )
    assert 0.87 < right_when_ok(trust, *honest(20_000, 1.5, seed=1)) < 0.94


def test_a_region_of_two_photos_decides_nothing():
    logits, truth = honest(200, 4)
    alone = calibrated(logits, truth)
    wrong_and_sure = [[0, 8, 0], [0, 0, 8]]
    regions = ["first"] * 200 + ["second"] * 2
    joined = calibrated([*logits, *wrong_and_sure], [*truth, 2, 1], regions=regions)
    assert joined.temperature == pytest.approx(alone.temperature, rel=0.1)
    assert joined.min_confidence == pytest.approx(alone.min_confidence, abs=0.02)


def test_three_lucky_photos_vouch_for_nothing():
    assert calibrated(np.eye(3) * 9, [0, 1, 2]).rule_of("bean/rust").min_confidence == "never_sure"


def test_copies_of_a_few_lucky_photos_vouch_for_nothing():
    groups = np.repeat(np.arange(8), 10)
    logits = np.eye(3)[groups % 3] * 9 + np.random.default_rng(0).normal(0, 0.5, (80, 3))
    assert (
        calibrated(logits, groups % 3, groups).rule_of("bean/rust").min_confidence == "never_sure"
    )
    assert calibrated(logits, groups % 3).min_confidence < 1


def test_a_model_that_is_confidently_wrong_never_answers():
    assert (
        calibrated([[0, 9, 0]] * 100, 1 + np.arange(100) % 2).rule_of("bean/rust").min_confidence
        == "never_sure"
    )


def test_a_rare_disease_withholds_only_the_healthy_answer():
    truth = np.repeat([0, 1, 2], [80, 80, 3])
    trust = calibrated(np.eye(3)[truth] * 6, truth)
    assert (
        trust.min_confidence < 1
        and trust.rules["bean/healthy"].min_confidence == "healthy_unproven"
    )


@pytest.mark.parametrize("count", [1, 4, 5, 8, 9, 15, 40, 200])
def test_few_enough_sick_leaves_reach_the_healthy_threshold(count):
    rng = np.random.default_rng(count)
    scores = 1 / (1 + np.exp(-rng.normal(-2, 1.5, (2000, count + 1))))
    limits = [conformal_limit(row[:-1], np.ones(count), 0.1) for row in scores]
    reached = [
        e != "healthy_unproven" and s >= e for s, e in zip(scores[:, -1], limits, strict=True)
    ]
    assert np.mean(reached) <= 0.115
    if count >= 40:  # and with photos enough, it is no stricter than it must be
        assert np.mean(reached) > 0.07


def test_copies_are_worth_one_photo_and_varied_shots_more():
    groups, rng = np.repeat(np.arange(6), 10), np.random.default_rng(0)
    assert evidence_weights(groups, rng.normal(size=6)[groups]).sum() == pytest.approx(6)
    assert 12 < evidence_weights(groups, rng.normal(size=60)).sum() <= 24


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 20)), min_size=1), st.integers(2, 10))
def test_folds_hold_out_each_photo_once_and_keep_groups_whole(photos, count):
    labels, groups = np.array(photos).T
    folds = list(group_folds(labels, groups, count))
    assert (np.sum(folds, axis=0) == 1).all()
    assert not any(set(groups[fold]) & set(groups[~fold]) for fold in folds)


@pytest.mark.parametrize(("count", "answered"), [(60, 0.5), (300, 0.75)])
def test_more_of_a_farms_healthy_leaves_are_ok_as_its_photos_add_up(count, answered):
    truth = np.arange(count) % 3
    logits = 4 * np.eye(3)[truth] + np.random.default_rng(0).normal(0, 0.5, (count, 3))
    outputs = {"logits": logits, "familiarity": np.ones((count, 3))}
    photos = HeldOut(outputs, LABELS[truth], np.arange(count), np.zeros(count))
    trust = Calibration(ClassDecoder(MODEL), photos).fit(0.85, temperature=1, is_farm=True)
    healthy = np.exp(logits[truth == 0])
    is_ok = healthy[:, 0] / healthy.sum(1) >= trust.rules["bean/healthy"].min_confidence
    assert is_ok.mean() == pytest.approx(answered, abs=0.02)
