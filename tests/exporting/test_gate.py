"""The gate's verdicts on made-up logits, and the choice of precision that follows from them."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import f1_score

from leafedge._support.errors import ExportError
from leafedge.exporting.choose import Chooser, Plan
from leafedge.exporting.gate import choose_photos
from leafedge.exporting.gate.classification import Pair, judge_labels
from leafedge.exporting.gate.margins import estimate_loss
from leafedge.exporting.gate.verdicts import conclude
from leafedge.exporting.summary import bundle_summary
from leafedge.formats.bundle import read_bundle
from leafedge.formats.gate import Gate
from leafedge.formats.manifest import Manifest, Photo
from leafedge.runtime.prediction import Prediction

LABELS = ("bean/healthy", "bean/rust", "bean/spot")
RELEASED = Path(__file__).parents[1] / "fixtures/version-1/bundle"


def logits_of(count, strength=4.0):
    """Photo n is of class n % 3."""
    noise = np.random.default_rng(0).normal(size=(count, 3))
    return noise + strength * np.eye(3)[np.arange(count) % 3]


def noisy(logits, spread):
    return logits + spread * np.random.default_rng(1).normal(size=logits.shape)


def predictions(logits, threshold):
    for row in np.exp(logits) / np.exp(logits).sum(1, keepdims=True):
        yield Prediction(
            status="ok" if row.max() >= threshold else "unsure",
            label=LABELS[row.argmax()],
            confidence=row.max(),
            probabilities=dict(zip(LABELS, row.tolist(), strict=True)),
        )


def pairs(trained, exported, validation=None, threshold=0.8, **fields):
    """The first `validation` photos are validation photos, by default all."""
    count = len(trained)
    splits = ["val" if validation is None or n < validation else "train" for n in range(count)]
    photos = [
        replace(Photo(str(n), Path(), "farm", LABELS[n % 3], split=split), **fields)
        for n, split in enumerate(splits)
    ]
    return list(
        map(Pair, photos, predictions(trained, threshold), predictions(exported, threshold))
    )


def gate_of(compared, threshold=0.8, max_drop=0.01):
    return conclude(judge_labels(compared, threshold, max_drop), "macro_f1", max_drop, 0, "int8")


def summary_of(gate):
    bundle = read_bundle(RELEASED)
    return bundle_summary(replace(bundle, variants=(replace(bundle.variants[0], gate=gate),)))


@pytest.mark.parametrize("spread", [0, 0.02])
@pytest.mark.parametrize(
    ("validation", "training"), [(2, 0), (3, 0), (18, 0), (0, 150), (2, 150), (18, 150)]
)
def test_a_few_validation_photos_are_inconclusive_and_the_number_given_decides(
    validation, training, spread
):
    logits = logits_of(validation + training)
    gate = gate_of(pairs(logits, noisy(logits, spread), validation))
    region = gate.regions["farm"]
    assert (gate.verdict, region.loss_interval) == ("inconclusive", None)
    summary = " ".join(summary_of(gate).split())
    assert f"about {region.photos_needed} unrelated validation photos" in summary
    assert f"photos compared {validation + training} " in summary
    assert f"validation photos among them {validation} " in summary
    logits = logits_of(region.photos_needed)
    assert gate_of(pairs(logits, noisy(logits, spread))).verdict == "passed"


def test_no_confident_answer_is_never_0_of_0_passed():
    logits = logits_of(200, 0.3) / 10
    gate = gate_of(pairs(logits, logits))
    assert gate.verdict == "inconclusive"
    assert "0 of 0" not in summary_of(gate) and "no confident answer" in summary_of(gate)


def test_training_photos_decide_what_validation_photos_alone_cannot():
    logits = logits_of(200)
    for spread, verdict in ((0.02, "passed"), (1, "failed")):
        compared = pairs(logits, noisy(logits, spread), validation=24)
        assert judge_labels(compared[:24], 0.8, 0.01)["farm"].gate.verdict == "inconclusive"
        assert judge_labels(compared, 0.8, 0.01)["farm"].gate.verdict == verdict


def test_photos_without_labels_decide_too():
    logits = logits_of(200)
    assert gate_of(pairs(logits, noisy(logits, 0.02), label=None)).verdict == "passed"
    with pytest.raises(ExportError, match="in farm"):
        gate_of(pairs(logits, noisy(logits, 2), label=None))


def test_copies_are_one_photos_evidence():
    logits = logits_of(200)
    for exported in (logits, logits[:, ::-1]):
        assert gate_of(pairs(logits, exported, group="one leaf")).verdict == "inconclusive"


@pytest.mark.parametrize("label", [{}, {"label": None}])
def test_a_large_fall_in_ok_answers_fails_although_no_label_changes(label):
    margins = np.repeat([8, 4, 3], [34, 20, 146])[:, None]
    logits = margins * np.eye(3)[np.arange(200) % 3]
    with pytest.raises(ExportError, match=r"`ok` answers went from 27\.0% to 17\.0%"):
        gate_of(pairs(logits, 0.8 * logits, threshold=0.95, **label), 0.95)


def test_a_small_fall_in_ok_answers_passes_and_is_shown():
    margins = np.repeat([8, 4, 3], [170, 10, 20])[:, None]
    logits = noisy(margins * np.eye(3)[np.arange(200) % 3], 0.05)
    gate = gate_of(pairs(logits, 0.8 * logits, threshold=0.95), 0.95)
    region = gate.regions["farm"]
    assert (region.trained_ok_share, region.exported_ok_share) == (0.9, 0.85)
    assert gate.verdict == "passed" and "90.0 -> 85.0" in summary_of(gate)


def test_three_sick_leaves_newly_called_healthy_fail_and_one_prevents_a_pass():
    logits = logits_of(120, 8)
    exported = logits.copy()
    exported[1] = 9, 0, 0
    assert gate_of(pairs(logits, exported)).verdict == "inconclusive"
    exported[[2, 4]] = 9, 0, 0
    with pytest.raises(ExportError, match="sick leaves answered `ok: healthy`"):
        gate_of(pairs(logits, exported))


def test_an_export_that_is_surer_of_its_mistakes_fails_although_no_label_changes():
    logits = logits_of(200, 1.5)
    with pytest.raises(ExportError, match="the share of wrong `ok` answers went"):
        gate_of(pairs(logits, 3 * logits))


def test_a_check_that_stopped_early_says_so_and_gives_no_score_for_its_few_photos():
    logits = logits_of(4, 8)
    findings = judge_labels(pairs(logits, logits[:, ::-1]), 0.8, 0.01)
    with pytest.raises(ExportError, match=r"changed.* \(the check stopped after 4 of 18 photos\)$"):
        conclude(findings, "macro_f1", 0.01, 0, "int8", skipped=14)


def test_a_class_without_photos_prevents_a_pass():
    logits = logits_of(300)
    compared = pairs(logits, noisy(logits, 0.02))
    assert gate_of([p for p in compared if p.photo.label != LABELS[2]]).verdict == "inconclusive"


def test_max_drop_moves_the_limit_and_zero_allows_rounding():
    logits = logits_of(400, 2.5)
    with pytest.raises(ExportError, match=r"--max-drop allows 1\.0"):
        gate_of(pairs(logits, noisy(logits, 0.5)))
    assert gate_of(pairs(logits, noisy(logits, 0.5)), max_drop=0.1).verdict == "passed"
    assert gate_of(pairs(logits, noisy(logits, 0.003)), max_drop=0).verdict == "passed"


def test_one_harmed_region_decides():
    logits = logits_of(600)
    lab = pairs(logits, logits, region="lab")
    assert gate_of(lab + pairs(logits[:5], logits[:5])).verdict == "inconclusive"
    with pytest.raises(ExportError, match="in farm"):
        gate_of(lab + pairs(logits[:40], logits[:40, ::-1]))


@pytest.mark.parametrize("spread", [0.1, 0.5, 1])
def test_the_loss_from_400_photos_is_near_that_counted_on_100000(spread):
    trained, truth = logits_of(100_000, 2.5), np.arange(100_000) % 3
    exported = noisy(trained, spread)
    before, after = (f1_score(truth, x.argmax(1), average="macro") for x in (trained, exported))
    everyone = np.ones(400, bool)
    loss = estimate_loss(trained[:400], exported[:400], truth[:400], np.arange(400), everyone)
    assert loss.value == pytest.approx(before - after, rel=0.25, abs=0.003)


def test_the_gate_takes_a_bounded_number_of_photos_and_no_test_or_calibration_group():
    counts = {"train": 3000, "val": 30, "test": 50}
    photos = [
        Photo(f"{split}{n}", Path(), "farm", LABELS[n // 2 % 3], split=split, group=group)
        for split, count in counts.items()
        for n in range(count)
        for group in [f"{split}{n // 2}"]
    ]
    calibration, gate = choose_photos(Manifest(tuple(photos)), LABELS)
    training = [photo.group for photo in gate if photo.split == "train"]
    assert (len(calibration), len(gate), len(set(training))) == (128, 400, 370)
    assert {photo.split for photo in gate} == {"train", "val"}
    assert not set(training) & {photo.group for photo in calibration}


class Staged:
    """A converter and a gate whose verdict and gap for each precision are given."""

    def __init__(self, outcomes, compute="f32"):
        self.outcomes, self.compute = outcomes, compute

    def make(self, precision, mixed):
        engine = SimpleNamespace(run=lambda image: None, info={"compute": self.compute})
        return SimpleNamespace(precision=precision, open_on_host=lambda: engine)

    def check(self, engine, precision, max_drop):
        verdict, gap = self.outcomes[precision]
        if verdict == "failed":
            raise ExportError("harmed")
        return Gate(verdict, "macro_f1", max_drop, gap)


PASSED, FAILED = ("passed", 0.1), ("failed", 1)
NEAR, FAR = ("inconclusive", 0.001), ("inconclusive", 0.2)


@pytest.mark.parametrize(
    ("outcomes", "required", "keep_all", "chosen"),
    [
        ({"int8": PASSED, "fp32": NEAR}, (), False, ["int8"]),
        ({"int8": NEAR, "fp32": NEAR}, (), False, ["fp32"]),
        ({"int8": FAR, "fp16": NEAR, "fp32": NEAR}, (), False, ["fp16"]),
        ({"fp16": FAR, "int8": FAR, "fp32": NEAR}, ("fp32",), False, ["fp32"]),
        ({"int8": FAR, "fp32": NEAR}, (), True, ["fp32", "int8"]),
        ({"int8": FAR, "fp32": NEAR}, ("int8", "fp32"), False, ["int8", "fp32"]),
        ({"int8": FAR, "fp32": FAILED}, (), False, ["int8"]),
    ],
)
def test_an_unproven_precision_comes_first_only_on_request_or_for_lack_of_another(
    outcomes, required, keep_all, chosen
):
    staged, plan = Staged(outcomes), Plan(tuple(outcomes), required, keep_all, False, 0.01)
    kept = Chooser(staged, staged, plan, {}).choose(np.zeros(1))
    assert [each.candidate.precision for each in kept] == chosen


def test_a_device_that_times_the_variants_gets_every_proven_one():
    staged = Staged({"int8": FAR, "fp16": NEAR, "fp32": NEAR})
    plan = Plan(("fp32", "int8", "fp16"), (), False, False, 0.01, timed_on_device=True)
    kept = Chooser(staged, staged, plan, {}).choose(np.zeros(1))
    assert [each.candidate.precision for each in kept] == ["fp32", "fp16"]


@pytest.mark.parametrize(("compute", "chosen"), [("bf16", ["fp16", "fp32"]), ("f32", ["fp32"])])
def test_fp16_wins_a_timing_only_with_16_bit_arithmetic(monkeypatch, compute, chosen):
    monkeypatch.setattr("leafedge.exporting.choose._shortest_times", lambda *_: [1.0, 1.1])
    staged = Staged({"fp16": NEAR, "fp32": NEAR}, compute)
    plan = Plan(("fp16", "fp32"), ("fp32",), False, True, 0.01)
    kept = Chooser(staged, staged, plan, {}).choose(np.zeros(1))
    assert [each.candidate.precision for each in kept] == chosen
