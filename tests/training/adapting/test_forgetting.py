"""How much of a crop's earlier photos an adapted model may get wrong."""

from types import SimpleNamespace

import numpy as np
import pytest

from leafedge._support.errors import LeafedgeError
from leafedge.training.adapting.checks import _check_forgetting


def crop_that_loses(count, to, of_a_farm=False):
    """Of its 100 earlier photos, all were right, and `count` now get the label `to`."""
    labels = np.array(["corn/rust", "corn/healthy"]).repeat(50)
    photos = SimpleNamespace(labels=labels, is_adapted=np.full(100, of_a_farm))
    answers = photos, labels, np.where(np.arange(100) < count, to, labels)
    return SimpleNamespace(
        name="corn", is_new=np.zeros(1, bool), remembered_answers=lambda: answers
    )


@pytest.mark.parametrize(
    "case", [(15, "corn/healthy"), (25, "corn/new"), (15, "corn/new", True)], ids=str
)
def test_a_large_loss_is_refused(case):
    with pytest.raises(LeafedgeError, match=f"loses {case[0]} points"):
        _check_forgetting(crop_that_loses(*case))


def test_a_moderate_loss_to_a_new_class_is_a_warning(caplog):
    _check_forgetting(crop_that_loses(8, "corn/healthy"))
    assert not caplog.text
    _check_forgetting(crop_that_loses(15, "corn/new"))
    assert "loses 15 points" in caplog.text and "this farm only" in caplog.text
