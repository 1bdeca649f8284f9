import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from torch.nn.functional import cross_entropy

from leafedge.training.classify.heads import Head
from leafedge.training.heads.head import HeadFitter

LABELS = ["bean/healthy", "bean/rust", "squash/mildew", "tomato/a", "tomato/b", "tomato/c"]
SLICES = {0: slice(0, 2), 1: slice(2, 3), 2: slice(3, 6)}


def test_hileads_loss_is_the_crops_plus_that_of_the_true_crops_own_head():
    torch.manual_seed(0)
    head = Head(8, LABELS, "hilead")
    outputs = head(torch.randn(6, 8))
    for smoothing in (0, 0.1):
        expected = [
            cross_entropy(outputs["crop_logits"][i], torch.tensor(crop), label_smoothing=smoothing)
            + cross_entropy(
                outputs["logits"][i, SLICES[crop]],
                torch.tensor(i - SLICES[crop].start),
                label_smoothing=smoothing,
            )
            for i, crop in enumerate([0, 0, 1, 2, 2, 2])
        ]
        found = head.losses(outputs, torch.arange(6), smoothing)
        torch.testing.assert_close(found, torch.stack(expected))
    likelihood = -head.log_probabilities(outputs).diagonal()
    torch.testing.assert_close(likelihood, head.losses(outputs, torch.arange(6)))


def blobs(count, nuisance=0.0, seed=0):
    generator = torch.Generator().manual_seed(seed)
    targets = torch.arange(count) % 7 % 6
    features = torch.randn(count, 12, generator=generator) + 2 * torch.eye(12)[targets]
    return features + nuisance * torch.randn(count, 1, generator=generator), targets


def fitted(features, targets, penalty, shrinkage, kind="flat"):
    fitter = HeadFitter(LABELS, kind == "hilead", penalty, shrinkage)
    linear = fitter.fit(features.numpy(), np.eye(6)[targets], np.ones(len(targets), bool))
    head = Head(12, LABELS, kind)
    head.load(linear)
    # Cross-validation runs the numpy form, and the export the torch one.
    for name, values in linear.outputs(features.numpy()).items():
        np.testing.assert_allclose(head(features)[name].detach(), values, atol=1e-3)
    return head


def test_the_plain_head_is_scikit_learns_balanced_logistic_regression():
    features, targets = blobs(280)
    head = fitted(features, targets, 0.01, None)
    standard = head.standardise(features).numpy()
    reference = LogisticRegression(C=1 / (0.01 * 280), class_weight="balanced", tol=1e-8)
    expected = reference.fit(standard, targets).predict_proba(standard)
    found = head.log_probabilities(head(features)).exp().detach().numpy()
    assert np.abs(found - expected).max() < 2e-3


@pytest.mark.parametrize("kind", ["flat", "hilead"])
def test_whitening_sees_through_what_varies_within_classes(kind):
    (features, targets), (fresh, truth) = blobs(280, 20), blobs(700, 20, seed=1)

    def accuracy(shrinkage):
        head = fitted(features, targets, 0.03, shrinkage, kind)
        return (head.log_probabilities(head(fresh)).argmax(1) == truth).float().mean()

    assert accuracy(0.01) > 0.65 > accuracy(None)


def test_a_photo_far_beyond_a_class_is_unfamiliar_however_confident():
    features, targets = blobs(280)
    features += 10
    head = fitted(features, targets, 0.03, 0.4)
    far = head(10 + 30 * torch.eye(12)[:1])
    assert head.log_probabilities(far).exp().max() > 0.99
    assert far["familiarity"].max() < head(features)["familiarity"].amax(1).min()
