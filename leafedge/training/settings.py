"""What every recipe shares: kinds of value, and the way that a user's settings are applied."""

import difflib
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from leafedge._support.errors import InputError

PRETRAINED, RANDOM = "pretrained", "none"

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
T = TypeVar("T")


def overridden(kind: type[T], settings: dict[str, Any], overrides: dict[str, Any]) -> T:
    names = [name for name in settings if name not in ("name", "method")]
    for key in overrides:
        if key not in names:
            nearest = " or ".join(difflib.get_close_matches(key, names, 2))
            hint = (
                f"Did you mean {nearest}?" if nearest else f"The settings are: {', '.join(names)}"
            )
            raise InputError(f"a recipe has no setting {key} to change. {hint}")
    try:
        return msgspec.convert(settings | overrides, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"bad recipe setting: {str(error).replace('$.', '')}") from error
