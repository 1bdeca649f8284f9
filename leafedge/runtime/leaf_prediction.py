"""The answer for a picture whose leaves were diagnosed one by one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from leafedge.formats.taxonomy.labels import HEALTHY, disease_of
from leafedge.imaging.boxes import Box, Xyxy
from leafedge.imaging.cutouts import leaf_side
from leafedge.runtime.prediction import Prediction, reason_of, stated
from leafedge.trust.decision import Observation, crops_unlike_site, decide
from leafedge.trust.reasons import Reason, reason
from leafedge.trust.session import site_of

KINDS = ("healthy", "diseased", "unsure")


@dataclass(frozen=True, kw_only=True)
class LeafPrediction(Prediction):
    """Each of `boxes` is a leaf, with its own status. `seen` has an entry for each.

    `label` is the main disease among the `ok` leaves, or else the best guess for most of the leaf
    area. The picture is `ok` only if a leaf with that label is, and never `ok` and healthy if a
    leaf looks sick.
    """

    fault: Reason | None = field(default=None, repr=False)  # of the picture as a whole

    @property
    def counts(self) -> dict[str, int]:
        """How many leaves are "healthy", "diseased" and "unsure"."""
        return leaf_counts(self.boxes or ())

    def at_site(self, site: str) -> "LeafPrediction":
        boxes = self._boxes_at(site)
        # Boxes that are listed only for mAP have no say.
        if not (shown := [box for box in boxes if box.score >= self.min_score]):
            answer = replace(self, boxes=boxes, site=str(site))
            return stated(answer, self.fault or reason("no_leaves"))
        leaf = _telling_leaf(shown)
        answer = replace(
            self,
            boxes=boxes,
            label=leaf.label,
            confidence=leaf.confidence or 0,
            site=site_of(site, leaf.label),
        )
        return stated(answer, reason_of(leaf) or _doubt_among_healthy(leaf, shown))

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"counts": self.counts}

    def _boxes_at(self, site: str) -> tuple[Box, ...]:
        boxes = self.boxes or ()
        if self.seen:
            doubts = [decide(seen, site_of(site, seen.label)) for seen in self.seen]
        else:  # made from other answers, so the verdict can only take `ok` away
            new = reason("new_site")
            doubts = [
                reason_of(b) or (new if site_of(site, b.label) == "new" else None) for b in boxes
            ]
        pairs = zip(boxes, doubts, strict=True)
        return tuple(stated(box, self.fault or doubt) for box, doubt in pairs)


def with_leaves(boxes: Iterable[Box], site: str = "unchecked", **rest: Any) -> LeafPrediction:
    """`rest` are further fields of the answer."""
    answer = LeafPrediction(status="ok", label="", confidence=0, boxes=tuple(boxes), **rest)
    return answer.at_site(site)


def after_vote(
    answers: Iterable[Prediction], votes: Iterable[tuple[Observation, float]]
) -> list[Prediction]:
    """No leaf resembles the site unless its neighbours do. Each votes with its box's score."""
    unlike = crops_unlike_site(votes)
    return [
        replace(each, seen=(replace(each.seen[0], resembles_site=False),)).at_site(each.site)
        if each.crop in unlike
        else each
        for each in answers
    ]


def leaf_box(xyxy: Xyxy, score: float, answer: Prediction, id: int | None = None) -> Box:
    return Box(
        answer.label,
        xyxy,
        answer.status,
        answer.confidence,
        answer.reason,
        answer.reason_code,
        id,
        score=score,
    )


def leaf_kind(box: Box | Prediction) -> str:
    if box.status != "ok":
        return "unsure"
    return "healthy" if disease_of(box.label) == HEALTHY else "diseased"


def looks_sick(box: Box) -> bool:
    """By its best guess, however unsure. A leaf that was not judged has none."""
    return disease_of(box.label) not in ("", HEALTHY)


def leaf_counts(boxes: Iterable[Box]) -> dict[str, int]:
    kinds = list(map(leaf_kind, boxes))
    return {kind: kinds.count(kind) for kind in KINDS}


def _telling_leaf(boxes: Sequence[Box]) -> Box:
    """The leaf that speaks for the picture. Healthy leaves never outvote a sure disease."""
    voters = [box for box in boxes if leaf_kind(box) == "diseased"] or boxes
    votes: dict[str, float] = defaultdict(float)
    for box in voters:
        votes[box.label] += _weight(box)
    label = max(votes, key=votes.__getitem__)
    leaves = (box for box in voters if box.label == label)
    return max(leaves, key=lambda box: (box.status == "ok", _weight(box)))


def _doubt_among_healthy(leaf: Box, boxes: Sequence[Box]) -> Reason | None:
    """For a picture whose telling leaf is `ok`."""
    if not looks_sick(leaf):
        return reason("few_sick_leaves") if any(map(looks_sick, boxes)) else None
    # Each healthy leaf was a chance for a false alarm, so this is Simes' test.
    chances = 1 + sum(disease_of(box.label) == HEALTHY for box in boxes)
    sure = (box for box in boxes if box.status == "ok" and box.label == leaf.label)
    risks = sorted(1 - (box.confidence or 0) for box in sure)
    is_shown = any(risk * chances <= 0.5 * rank for rank, risk in enumerate(risks, 1))
    return None if is_shown else reason("few_sick_leaves")


def _weight(box: Box) -> float:
    return leaf_side(box.xyxy) ** 2 * box.score * (box.confidence or 0)
