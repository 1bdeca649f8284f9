"""One bundle that was measured several times on a device becomes one result."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from leafedge.formats.result import Result

log = logging.getLogger(__name__)


def join_results(results: Sequence[Result]) -> list[Result]:
    """Joins results for different regions. For relabelled photos, the latest result is used."""
    current = [result for result in results if not _is_outdated(result, results)]
    joined: list[Result] = []
    for result in current:
        for index, other in enumerate(joined):
            if _subject(other) == _subject(result) and other.regions.keys().isdisjoint(
                result.regions
            ):
                joined[index] = _join(other, result)
                break
        else:
            joined.append(result)
    return joined


def _subject(result: Result) -> tuple[object, ...]:
    model = result.model_sha256, result.origin, result.target, result.model_format, result.precision
    conditions = result.telemetry.power_mode, bool(result.telemetry.sustained)
    return *model, result.bundle, result.options, result.device, result.engine, *conditions


def _is_outdated(result: Result, others: Sequence[Result]) -> bool:
    def photos(each: Result) -> set[tuple[str, str]]:
        return {(answer.region, answer.id) for answer in each.answers}

    for other in others:
        if (
            other.created > result.created
            and _subject(other) == _subject(result)
            and photos(other) == photos(result)
            and {a.question for a in other.answers} != {a.question for a in result.answers}
        ):
            log.warning(
                f"the result of {result.bundle} from {result.created[:16]} is left out: "
                "a later one has the same photos with different labels"
            )
            return True
    return False


def _join(first: Result, second: Result) -> Result:
    """The slower timing is kept, since larger photos take longer."""
    return replace(
        max(first, second, key=lambda result: result.latency.percentile(90)),
        regions=first.regions | second.regions,
        answers=first.answers + second.answers,
        mistakes=first.mistakes + second.mistakes,
        flags=tuple(dict.fromkeys(first.flags + second.flags)),
        flag_codes=tuple(dict.fromkeys(first.flag_codes + second.flag_codes)),
    )
