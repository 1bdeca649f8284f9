"""Runs, bundles and results as terminal text."""

from collections.abc import Sequence

from leafedge.formats.bundle import Bundle, RegionGate
from leafedge.formats.model import Origin
from leafedge.formats.result import STAGES, Estimate, Result
from leafedge.formats.run import Run
from leafedge.report.comparison import latency_ms


def run_summary(run: Run) -> str:
    rows = [
        (region, str(s.photos), *map(_percent, (s.macro_f1, s.accuracy, s.ok_share, s.ok_accuracy)))
        for region, s in run.validation.items()
    ]
    header = ("validation", "photos", "macro_f1", "accuracy", "answered ok", "accuracy when ok")
    return f"{_title(run.origin)}\n{_table([header, *rows])}"


def bundle_summary(bundle: Bundle) -> str:
    lines = [f"{_title(bundle.origin)} for {bundle.target}"]
    for variant in bundle.variants:
        gate = variant.gate
        mixed = " (sensitive layers in float)" * variant.mixed
        lines.append(
            f"{variant.name}{mixed}: {gate.verdict}, on {variant.checked_with['runtime']}; "
            f"probabilities within {gate.max_probability_gap:.1g} of the trained model's"
        )
        if gate.regions:
            header = (
                "region",
                "photos",
                f"trained {gate.metric}",
                "exported",
                "loss (90%)",
                "changed",
                "gate",
            )
            lines.append(_table([header, *(_gate_row(*item) for item in gate.regions.items())]))
    if not all(variant.verified_on_target for variant in bundle.variants):
        lines.append(f"Not yet run on {bundle.target}: `leafedge bench` there measures it.")
    return "\n".join(lines)


def result_summary(result: Result) -> str:
    percentiles = ", ".join(f"p{p} {latency_ms(result, p):.1f}" for p in (50, 90, 99))
    stages = ", ".join(f"{stage} {latency_ms(result, 50, [stage]):.1f}" for stage in STAGES)
    lines = [
        f"{result.bundle}: {_title(result.origin)}, {result.model_format} {result.precision}",
        f"  {result.engine['runtime']} on {result.device['name']}",
        f"  latency in ms: {percentiles} ({stages})",
        *(f"  note: {flag}" for flag in result.flags),
    ]
    metrics = ("macro_f1", "crop_macro_f1", "accuracy", "ok_share", "ok_accuracy")
    worst_first = sorted(result.regions.items(), key=lambda item: item[1].metrics["macro_f1"].value)
    rows = [
        (
            name + " (synthetic)" * r.synthetic,
            str(r.photos),
            *(_range(r.metrics.get(m)) for m in metrics),
        )
        for name, r in worst_first
    ]
    return "\n".join(lines + [_table([("region", "photos", *metrics), *rows])] * bool(rows))


def _title(origin: Origin) -> str:
    return (
        origin.name
        + " [synthetic leaves]" * origin.synthetic
        + " [from random weights]" * origin.random_weights
    )


def _gate_row(name: str, gate: RegionGate) -> tuple[str, ...]:
    loss = " to ".join(map(_percent, gate.loss_interval or [None]))
    changed = f"{gate.changed} of {gate.confident}"
    return (
        name,
        str(gate.photos),
        _percent(gate.trained),
        _percent(gate.exported),
        loss,
        changed,
        gate.verdict,
    )


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


def _range(figure: Estimate | None) -> str:
    if figure is None:
        return "-"
    return f"{_percent(figure.value)} ({_percent(figure.low)}-{_percent(figure.high)})"


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  "
        + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    )
