"""Which of a bundle's variants is fastest on this machine. `doctor` times them, and `load` obeys.

The choice is kept in the cache, under the model's checksums and the hardware's description. So the
bundle is not changed, and neither another model nor another kind of machine inherits the choice.
"""

import contextlib
import logging
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge._support.machine import cache_dir, describe_machine
from leafedge.formats.bundle import Bundle, Variant
from leafedge.formats.documents import digest
from leafedge.formats.files import write_atomically

log = logging.getLogger(__name__)

_CLEAR_GAIN = 1.1  # a smaller one may be noise, and does not overrule the bundle's own order


def contenders(bundle: Bundle) -> list[Variant]:
    """The variant that the export preferred, and the others that the gate found harmless."""
    first, *others = bundle.variants
    return [first, *(each for each in others if each.gate.proves(each.precision))]


def choose(bundle: Bundle, times_ms: dict[str, float]) -> str:
    """Records and returns the fastest name. `times_ms` is in the bundle's order."""
    limit = _CLEAR_GAIN * min(times_ms.values())
    chosen = next(name for name, ms in times_ms.items() if ms <= limit)
    try:
        write_atomically(_record(bundle), chosen.encode())
    except (InputError, OSError) as error:
        log.warning(
            f"the choice of {chosen} cannot be kept ({error}). "
            "Set LEAFEDGE_CACHE to a folder that you can write to."
        )
    return chosen


def fastest_first(bundle: Bundle) -> list[Variant]:
    """In the bundle's own order, if they were never timed here."""
    chosen = []
    if len(bundle.variants) > 1:
        with contextlib.suppress(OSError):
            name = _record(bundle).read_bytes()
            chosen = [each for each in contenders(bundle) if each.name.encode() == name]
    return sorted(bundle.variants, key=lambda variant: variant not in chosen)


def _record(bundle: Bundle) -> Path:
    machine = describe_machine()
    hardware = [machine[key] for key in ("name", "architecture", "cpu_features")]
    models = [[each.name, *map(bundle.sha256.get, each.files)] for each in bundle.variants]
    return cache_dir("fastest") / digest(hardware, models)[:32]
