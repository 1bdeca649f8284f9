"""The answer that opens the report: for each device, the best bundle by its worst region."""

from collections.abc import Iterator
from dataclasses import dataclass

from leafedge.formats.tables import percent
from leafedge.measuring.report.comparison import Comparison, Entry, cautions_of, is_off_target

_ROUNDING = 1e-9  # an interval that ends at zero holds it


@dataclass(frozen=True)
class Verdict:
    device: str
    best: Entry | None
    headline: str
    evidence: str = ""
    cautions: tuple[str, ...] = ()
    alternatives: tuple[str, ...] = ()
    tie: str = ""  # set when latency decided


def judge(comparison: Comparison, device: str, budget_ms: float | None) -> Verdict:
    here = [entry for entry in comparison.entries if entry.device == device]
    regions, judged = comparison.judged_regions(device), comparison.judged(device)
    if not judged:
        fastest = min(here, key=_p90)
        why = "no region in common" if any(e.scores for e in here) else "no shared test photos"
        if not any(entry.result.regions for entry in here):
            why = "no test photos"
        return Verdict(
            device,
            None,
            f"No bundle can be named best: the results have {why}.",
            f"The fastest is {fastest.name}, at {_p90(fastest):.1f} ms. "
            "To compare accuracy, give `leafedge bench` the same --data for each.",
            tuple(cautions_of(fastest.result)),
        )
    # A bundle that is meant for another device competes only when there is no other.
    judged = (
        [entry for entry in judged if entry.is_for_this_device]
        or [entry for entry in judged if not entry.is_stand_in]
        or judged
    )

    def merit(entry: Entry) -> tuple[float, float]:
        return entry.worst_of(regions, comparison.metric)[1].value, -_p90(entry)

    def figures(entry: Entry) -> str:
        return f"{entry.name}, {percent(merit(entry)[0])}% at {_p90(entry):.1f} ms."

    within = [entry for entry in judged if budget_ms is None or _p90(entry) <= budget_ms]
    if not within:
        fastest = min(judged, key=_p90)
        return Verdict(
            device,
            None,
            f"No bundle answers within {budget_ms:g} ms.",
            f"The fastest is {figures(fastest)}",
            tuple(cautions_of(fastest.result)),
        )
    ranked, unbounded = sorted(within, key=merit, reverse=True), max(judged, key=merit)
    best, tie = _break_tie(comparison, ranked, regions)
    region, worst = best.worst_of(regions, comparison.metric)
    alternatives = []
    if unbounded not in within:
        alternatives.append(f"The best over the budget: {figures(unbounded)}")
    alternatives += [
        f"Not judged, because it was not tested in every region: {entry.name}."
        for entry in here
        if entry not in comparison.judged(device)
    ]
    alternatives += [
        f"Not ranked, because it was exported for {entry.result.target}: {figures(entry)}"
        for entry in comparison.judged(device)
        if entry not in judged and is_off_target(entry.result)
    ]
    untimed = f", not timed on {best.result.target}" if is_off_target(best.result) else ""
    return Verdict(
        device,
        best,
        best.name + untimed,
        f"The model, {best.result.origin.name}, reaches {percent(worst.value)}% "
        f"{comparison.metrics[comparison.metric]} in its worst region, "
        f"{comparison.region_title(region)} (95% interval {percent(worst.low)} to "
        f"{percent(worst.high)}, {comparison.evidence_in(region)}). Nine out of ten answers take "
        f"at most {_p90(best):.1f} ms, on {best.result.latency.megapixels:g}-megapixel photos."
        f"{_missed_disease(comparison, best, regions)}",
        (*cautions_of(best.result), *_limits(comparison, best, regions, budget_ms)),
        tuple(alternatives),
        tie,
    )


def _break_tie(
    comparison: Comparison, ranked: list[Entry], regions: list[str]
) -> tuple[Entry, str]:
    """The fastest entry that ties with the most accurate one, and a sentence that says so."""
    top, *others = ranked
    faster = sorted((entry for entry in others if _p90(entry) < _p90(top)), key=_p90)
    runner_up = [entry for entry in others[:1] if entry not in faster]
    for other in (*faster, *runner_up):
        change = comparison.change(top, other, regions)
        if change.high >= -_ROUNDING:
            best, rival = (other, top) if other in faster else (top, other)
            figure = rival.worst_of(regions, comparison.metric)[1]
            return best, (
                f"It is a tie with {rival.name}, {percent(figure.value)}% at {_p90(rival):.1f} ms, "
                f"so latency decides. On the same photos they are {percent(abs(change.value))} "
                "points apart, and the 95% interval of that difference "
                f"({percent(-change.high)} to {percent(-change.low)}) includes zero."
            )
    return top, ""


def _missed_disease(comparison: Comparison, best: Entry, regions: list[str]) -> str:
    figures = {r: figure for r in regions if (figure := best.scores[r].get("sick_ok_healthy"))}
    if not figures:
        return ""
    region = max(figures, key=lambda name: (figures[name].value, figures[name].high))
    worst = figures[region]
    return (
        f" Of the sick photos in {comparison.region_title(region)}, "
        f"{percent(worst.value)}% are wrongly answered {comparison.view.all_clear} "
        f"(95% interval {percent(worst.low)} to {percent(worst.high)})."
    )


def _limits(
    comparison: Comparison, best: Entry, regions: list[str], budget_ms: float | None
) -> Iterator[str]:
    result = best.result
    if unjudged := [r for r in comparison.photos | comparison.unshared if r not in regions]:
        yield f"this leaves out {', '.join(unjudged)}, which may be harder"
    if set(regions) <= set(result.origin.regions):
        yield "it was trained on every region that it was tested in, so expect less on a new farm"
    for region in regions:
        if unknown := result.regions[region].unknown_classes:
            yield f"it lacks {len(unknown)} of the classes in {region}, which count as wrong"
    if result.latency.is_quick:
        yield "it was timed only briefly, with --quick"
    if budget_ms and (windows := result.telemetry.sustained) and windows[-1].p90_ms > budget_ms:
        minutes, p90 = windows[-1].seconds / 60, windows[-1].p90_ms
        yield f"after {minutes:.1f} min of load it is over the budget, at {p90:.1f} ms"


def _p90(entry: Entry) -> float:
    return entry.latency(90)
