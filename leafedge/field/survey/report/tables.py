"""A survey's figures as rows, and in the words that the terminal and the page share."""

from collections.abc import Iterable
from typing import Any

from leafedge.field.survey.incidence import PlotDay, Surveyed
from leafedge.formats.advice import Advice, LocalText
from leafedge.formats.result import Estimate
from leafedge.formats.taxonomy.healthy import is_healthy

_PLURALS = {"patch": "patches", "photo": "photos", "scene": "scenes"}


def survey_rows(
    days: Iterable[PlotDay], advice: Advice, language: str | None
) -> list[dict[str, Any]]:
    """One per plot, day and label. If no answer at all was sure, the label is empty."""
    texts, rows = advice.languages.get(language or "", {}), []
    for day in days:
        for label, estimate in day.labels.items() or [("", None)]:
            row = {"plot": day.plot.name, "label": label, **figures(estimate), **context(day)}
            if language:
                text = texts.get(label, LocalText())
                is_advised = label in advised_labels(day)
                row |= {"name": text.name, "advice": text.advice if is_advised else None}
            rows.append(row)
    return rows


def figures(estimate: Estimate | None) -> dict[str, float | None]:
    values = (estimate.value, estimate.low, estimate.high) if estimate else (None,) * 3
    return dict(zip(("incidence", "low", "high"), map(_rounded, values), strict=True))


def context(day: PlotDay) -> dict[str, Any]:
    """What all the labels of a plot's day share."""
    return {
        "unsure": _rounded(day.unsure),
        "not_validated": _rounded(day.not_validated),
        "date": day.day and day.day.isoformat(),
        "unit": "+".join(day.units) or None,
        "units": round(sum(day.units.values(), 0.0), 1),
        "findings": day.findings,
        "reviewed": day.reviewed,
    }


def diseases(day: PlotDay) -> dict[str, Estimate]:
    """Those that were found, the most widespread first."""
    found = [
        (a, each) for a, each in day.labels.items() if each and each.value and not is_healthy(a)
    ]
    return dict(sorted(found, key=lambda pair: -pair[1].value))


def advised_labels(day: PlotDay) -> list[str]:
    """Only a sure answer brings its advice, and that for healthy plants only if none is sick."""
    return list(diseases(day)) or [a for a, each in day.labels.items() if each and each.value]


def percent(share: float) -> str:
    """Something that was seen never rounds to nothing, nor to everything."""
    if 0 < round(share, 9) < 0.01:
        return "<1%"
    return ">99%" if 0.99 < round(share, 9) < 1 else f"{share:.0%}"


def interval(estimate: Estimate) -> str:
    return f"{100 * estimate.low:.0f} to {estimate.high:.0%}"


def counted(day: PlotDay) -> str:
    counts = {unit: max(1, round(count)) for unit, count in day.units.items()}
    return " and ".join(f"{n:,} {unit if n == 1 else _PLURALS[unit]}" for unit, n in counts.items())


def survey_summary(survey: Surveyed, advice: Advice, language: str | None) -> str:
    texts, lines = advice.languages.get(language or "", {}), []
    for day in survey.latest:
        plot = "".join(filter(str.isprintable, day.plot.name))
        if day.day is None:
            lines.append(f"{plot}: not walked")
            continue
        site = ", model not validated at this site" if day.not_validated else ""
        lines.append(f"{plot}, {day.day}: {counted(day)}, {percent(day.unsure or 0)} unsure{site}")
        if not day.diseased:
            lines.append("  incidence unknown: every answer was unsure")
        elif not day.diseased.value:
            lines.append(f"  no disease found ({interval(day.diseased)})")
        for label, estimate in diseases(day).items():
            text = texts.get(label, LocalText())
            lines.append(
                f"  {text.name or label}: {percent(estimate.value)} ({interval(estimate)})"
            )
            lines += [f"    {line}" for line in (text.advice or "").splitlines()]
    lines.append("The percentages in brackets are 95% intervals.")
    return "\n".join([*lines, *survey.notes])


def _rounded(share: float | None) -> float | None:
    return None if share is None else round(share, 4)
