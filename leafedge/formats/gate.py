"""What the gate found, as bundles and results store it."""

from dataclasses import dataclass, field
from typing import Literal

Verdict = Literal["passed", "inconclusive", "failed", "numerical agreement only"]
MOST_PER_REGION = 1000  # validation photos that the gate runs
FP16_GAP = 0.03  # where there are too few photos to compare more than probabilities


@dataclass(frozen=True)
class RegionGate:
    """The export against the trained model on one region's photos."""

    photos: int  # labelled validation photos
    trained: float | None  # the metric on those, or None without any
    exported: float | None
    loss_interval: tuple[float, float] | None  # paired, 90%
    confident: int  # answers of which the trained model was sure
    changed: int  # of those
    verdict: Verdict
    # Older bundles lack the rest.
    trained_ok_share: float | None = None  # of validation photos, or of all if there is none
    exported_ok_share: float | None = None
    photos_needed: int | None = None  # about how many validation photos would decide the verdict
    loss: float | None = None  # the estimate that `loss_interval` belongs to
    compared: int | None = None  # all photos, with training and unlabelled ones

    @property
    def advice(self) -> str:
        """What would decide an inconclusive verdict."""
        if self.photos_needed is None:
            if not self.confident:
                return "the trained model gives no confident answer that could be compared"
            return "a verdict needs more validation photos"
        needed = f"a verdict needs about {self.photos_needed:,} unrelated validation photos"
        if self.photos_needed > MOST_PER_REGION:
            return f"{needed}, but the gate uses at most {MOST_PER_REGION:,}"
        return f"{needed} that cover every class"


@dataclass(frozen=True)
class Gate:
    verdict: Verdict
    metric: str
    max_drop: float
    max_probability_gap: float
    regions: dict[str, RegionGate] = field(default_factory=dict)
    # For a starter model, whose gate does not run at export: when it ran, and with which runtime.
    recorded: str | None = None

    def proves(self, precision: str) -> bool:
        """A float model whose probabilities agree needs no photos to prove it. INT8 does."""
        agrees = precision != "int8" and self.max_probability_gap <= FP16_GAP
        return agrees or self.verdict == "passed" or bool(self.recorded)
