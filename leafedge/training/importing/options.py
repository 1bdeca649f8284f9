"""What a user says about a model that does not describe itself fully."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from leafedge._support.errors import InputError
from leafedge.imaging.normalisation import Channels
from leafedge.training.settings import Share, overridden


@dataclass(frozen=True)
class Settings:
    """What `--set` changes."""

    target_accuracy: Share = 0.85
    model_args: dict[str, Any] = field(default_factory=dict)  # for timm's constructor


def settings_from(overrides: dict[str, Any]) -> Settings:
    return overridden(Settings, asdict(Settings()), overrides)


@dataclass(frozen=True)
class ImportOptions:
    """None leaves the choice to the model's own metadata."""

    model: str | None = None  # an architecture of timm or torchvision
    classes: Path | None = None
    size: tuple[int, int] | None = None
    mean: Channels | None = None
    std: Channels | None = None
    bgr: bool | None = None
    resize: str | int | None = None  # "stretch", "crop", or the short side before the crop
    interpolation: str | None = None
    first_slot: int | None = None
    settings: Settings = field(default_factory=Settings)
    trust_checkpoint: bool = False

    def refuse(self, *names: str, because: str) -> None:
        """A flag that would have no effect must not pass as if it had one."""
        for name in names:
            if getattr(self, name) is not None:
                raise InputError(f"--{name.replace('_', '-')} does not apply, because {because}")
