from types import SimpleNamespace

import numpy as np
import pytest

from leafedge._support.errors import InputError
from leafedge.data.drawn import draw_leaf
from leafedge.formats.model import ModelSpec
from leafedge.formats.rules import Rule, Trust, blind_spot
from leafedge.imaging.preprocess import Preprocessing
from leafedge.runtime.tasks import predictor_for
from leafedge.runtime.tasks.classification import ClassDecoder

TREE = {
    "corn": ("blight", "healthy", "rust"),
    "grape": ("esca", "rot"),
    "squash": ("mildew",),
    "tomato": ("blight", "healthy"),
}
LABELS = tuple(f"{crop}/{disease}" for crop in TREE for disease in TREE[crop])
RULES = {
    f"{crop}/{disease}": Rule(blind_spot(diseases) or 0.7, blind_spot(diseases) or 0.8)
    for crop, diseases in TREE.items()
    for disease in diseases
}
TRUST = Trust(min_familiarity=0.3, rules=RULES)


def spec(decoder="flat"):
    return ModelSpec("classify", LABELS, TREE, decoder, Preprocessing(8, 8, 8), {}, TRUST)


def outputs(chances, familiarity=0.9):
    logits = np.log([[chances.get(label, 1e-9) for label in LABELS]])
    return {"logits": logits, "familiarity": np.full((1, len(LABELS)), familiarity)}


def decode(chances, familiarity=0.9, **options):
    return ClassDecoder(spec()).decode(outputs(chances, familiarity), **options)


@pytest.mark.parametrize(
    ("chances", "familiarity", "status", "reason"),
    [
        ({"corn/rust": 0.9, "corn/blight": 0.1}, 0.9, "ok", ""),
        ({"corn/rust": 0.6, "corn/blight": 0.4}, 0.9, "unsure", "below 70"),
        ({"corn/rust": 1}, 0.1, "unsure", "unlike"),
        ({"squash/mildew": 1}, 0.9, "unsure", "squash was trained with one class"),
        ({"grape/esca": 1}, 0.9, "unsure", "no healthy class"),
    ],
)
def test_status_and_reason(chances, familiarity, status, reason):
    prediction = decode(chances, familiarity)
    assert (prediction.status, prediction.label) == (status, max(chances, key=chances.get))
    assert reason in (prediction.reason or "")


def test_a_known_crop_restricts_the_answer_under_its_own_threshold():
    chances = {"corn/blight": 0.6, "tomato/blight": 0.36, "tomato/healthy": 0.04}
    prediction = decode(chances, crop="tomato")
    assert (prediction.status, prediction.label) == ("ok", "tomato/blight")
    assert prediction.confidence == pytest.approx(0.9)
    assert decode({"tomato/blight": 0.75, "tomato/healthy": 0.25}, crop="tomato").status == "unsure"
    assert decode(chances, crop="squash").status == "unsure"


def test_crops_go_by_their_other_names():
    answer = outputs({"tomato/blight": 0.9, "corn/rust": 0.1})
    engine = SimpleNamespace(run=lambda _: answer, info={})
    predictor, leaf = predictor_for(engine, spec()), draw_leaf("bean/rust", "lab", 0)
    assert predictor.predict(leaf, crop="Maize").label == "corn/rust"
    with pytest.raises(InputError, match="Its crops are: corn, grape"):
        predictor.predict(leaf, crop="coffee")


def test_greedy_decoding_follows_the_crop_and_joint_the_product():
    split = outputs(dict.fromkeys(LABELS, 1) | {"tomato/healthy": 99, "corn/rust": 1.1})
    split["crop_logits"] = np.log([[0.6, 1e-9, 1e-9, 0.4]])
    assert ClassDecoder(spec("hilead_greedy")).decode(split).label == "corn/rust"
    joint = ClassDecoder(spec("hilead_joint")).decode(split)
    assert (joint.label, joint.confidence) == ("tomato/healthy", pytest.approx(0.396))


@pytest.mark.parametrize(("kind", "decoder"), [("flat", "flat"), ("hilead", "hilead_joint")])
def test_the_device_reads_outputs_as_training_does(kind, decoder):
    torch = pytest.importorskip("torch", reason="a device has no torch")
    from leafedge.training.classify.heads import Head

    head = Head(5, LABELS, kind).requires_grad_(False)
    tensors = head(10 * torch.randn(4, 5))
    found = ClassDecoder(spec(decoder)).log_probabilities(
        {k: v.numpy() for k, v in tensors.items()}, 2
    )
    assert found == pytest.approx(head.log_probabilities(tensors, 2).numpy(), abs=1e-4)


def test_leaves_together():
    combine = ClassDecoder(spec()).combine
    rust, healthy = decode({"corn/rust": 1}), decode({"corn/healthy": 1})
    doubtful = decode({"corn/rust": 0.55, "corn/blight": 0.45})
    blurred = decode({"corn/healthy": 1}, retake="blurred")
    agreed = combine([rust, doubtful, blurred])
    assert (agreed.status, agreed.label, agreed.confidence) == (
        "ok",
        "corn/rust",
        pytest.approx(0.775),
    )
    outvoted = combine([healthy] * 9 + [rust])
    assert outvoted.status == "unsure" and "corn/rust" in outvoted.reason
    assert combine([decode({"corn/rust": 1}, familiarity=0)] * 3).status == "unsure"
    assert combine([blurred]).status == "retake"
