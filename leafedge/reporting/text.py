"""Runs, bundles and results as terminal text."""

from leafedge.formats.bundle import Bundle
from leafedge.formats.gate import Gate
from leafedge.formats.model import Origin
from leafedge.formats.result import STAGES, Result
from leafedge.formats.run import Run, ValidationScore
from leafedge.reporting.results.comparison import Comparison, cautions_of, device_of, how_it_ran
from leafedge.reporting.results.verdicts import Verdict
from leafedge.reporting.tables import percent, table, with_interval
from leafedge.reporting.tasks import VIEWS, TaskView


def run_summary(run: Run) -> str:
    if not run.validation:
        return _title(run.origin)
    shown = VIEWS[run.model.kind].metrics_for(run.model.labels)
    metrics = {name: title for name, title in shown.items() if hasattr(ValidationScore, name)}
    rows = [
        (region, str(score.photos), *(percent(getattr(score, metric)) for metric in metrics))
        for region, score in run.validation.items()
    ]
    method = "cross-validation" if run.cross_validated else "validation"
    return f"{_title(run.origin)}\n{table([(method, 'photos', *metrics.values()), *rows])}"


def bundle_summary(bundle: Bundle) -> str:
    lines = [f"{_title(bundle.origin)} for {bundle.target}"]
    view = VIEWS[bundle.model.kind]
    for variant in bundle.variants:
        gate = variant.gate
        mixed = " (sensitive layers in float)" if variant.mixed else ""
        lines.append(
            f"{variant.name}{mixed}: {gate.verdict} (checked on {variant.checked_with['runtime']})"
        )
        gap = f"{gate.max_probability_gap:.2g}"
        lines.append(f"  Its {view.outputs} differ from the trained model's by up to {gap}.")
        if gate.recorded:
            lines.append(f"  This check was not run now. It was recorded {gate.recorded}.")
        if gate.regions:
            lines.append(_gate_table(gate, view))
            lines += [
                f"  The check is inconclusive in {name}: {region.advice}."
                for name, region in gate.regions.items()
                if region.verdict == "inconclusive"
            ]
    if bundle.target == "web":
        lines.append("Put the folder on a web host with HTTPS, or try it with `leafedge serve`.")
    elif not all(variant.verified_on_target for variant in bundle.variants):
        lines.append(f"Not yet run on {bundle.target}. {_how_to_verify(bundle.target)}")
    return "\n".join(lines)


def _how_to_verify(target: str) -> str:
    if target == "android":
        return "The app runs the self-test when it imports the bundle's zip."
    return "To verify it, run `leafedge doctor BUNDLE` on the device."


def result_summary(result: Result) -> str:
    percentiles = ", ".join(f"p{p} {result.latency.percentile(p):.1f}" for p in (50, 90, 99))
    stages = ", ".join(f"{stage} {result.latency.percentile(50, [stage]):.1f}" for stage in STAGES)
    lines = [
        f"{result.bundle}: {result.origin.name}",
        f"  {how_it_ran(result)}, on {device_of(result)}",
        f"  latency in ms: {percentiles} (medians: {stages})",
        f"  {', '.join(_costs(result))}",
    ]
    if windows := result.telemetry.sustained:
        first, last = windows[0], windows[-1]
        minutes = last.seconds / 60
        lines.append(
            f"  p90 over {minutes:.1f} min of load: {first.p90_ms:.1f} ms at first, "
            f"{last.p90_ms:.1f} ms at the end"
        )
    if known := [name for name, region in result.regions.items() if region.site == "known"]:
        lines.append(f"  known site: {', '.join(known)}")
    lines += [f"  note: {caution}" for caution in cautions_of(result)]
    return "\n".join([*lines, _regions_table(result)] if result.regions else lines)


def verdict_summary(comparison: Comparison, verdict: Verdict) -> str:
    lines = [
        *filter(None, (verdict.evidence, verdict.tie)),
        *(f"note: {each}" for each in verdict.cautions),
        *verdict.alternatives,
    ]
    return "\n  ".join([f"{comparison.title} on {verdict.device}: {verdict.headline}", *lines])


def _costs(result: Result) -> list[str]:
    used = result.telemetry
    costs = [
        ("file {:.1f} MB", result.model_bytes, 1e6),
        ("peak memory {:.0f} MB", used.peak_memory_bytes, 1e6),
        ("first answer {:.2f} s", used.first_answer_ms, 1000),
        ("{:.0f} C", used.conditions.temperature_c, 1),
        ("{:.1f} W", used.conditions.watts, 1),
        ("{:.1f} mJ per answer", used.joules_per_answer, 0.001),
    ]
    return [text.format(value / unit) for text, value, unit in costs if value is not None]


def _regions_table(result: Result) -> str:
    """The worst region first. A detector's classes stand under their region."""
    view = VIEWS[result.kind]

    def merit(name: str) -> float:
        figure = result.regions[name].metrics.get(result.kind.metric)
        return figure.value if figure else 1

    metrics = view.metrics_for(label for a in result.answers for label in (a.truth, a.label))
    rows = [("region", "photos", "groups", *metrics.values())]
    for name in sorted(result.regions, key=merit):
        region = result.regions[name]
        figures = (with_interval(region.metrics.get(metric)) for metric in metrics)
        title = f"{name} (synthetic)" if region.synthetic else name
        rows.append((title, str(region.photos), str(region.groups or "-"), *figures))
        for label in dict.fromkeys(key.partition(":")[2] for key in region.metrics if ":" in key):
            cells = [with_interval(region.metrics[f"{ap}:{label}"]) for ap in view.class_metrics]
            rows.append((f"  {label}", "", "", *cells, *[""] * (len(metrics) - len(cells))))
    return table(rows)


def _title(origin: Origin) -> str:
    cautions = {
        "synthetic leaves": origin.synthetic,
        "from random weights": origin.random_weights,
        "its training photos are unknown": origin.imported,
    }
    return " ".join([origin.name, *(f"[{text}]" for text, holds in cautions.items() if holds)])


def _gate_table(gate: Gate, view: TaskView) -> str:
    """One column per region, which leaves room to say what each figure counts."""
    titles = (
        "region",
        "verdict",
        "photos compared",
        f"  {view.confident} that changed",
        "validation photos among them",
        f"  {view.metrics[gate.metric]} (%), trained -> exported",
        "answered ok (%), trained -> exported",
        "loss in points, 90% interval",
    )
    columns = [
        (
            name,
            region.verdict,
            str(region.compared or region.photos),
            f"{region.changed} of {region.confident}" if region.confident else "-",
            str(region.photos),
            _pair(region.trained, "->", region.exported),
            _pair(region.trained_ok_share, "->", region.exported_ok_share),
            _pair(loss[0], "to", loss[1]) if (loss := region.loss_interval) else "-",
        )
        for name, region in gate.regions.items()
    ]
    return table([row for row in zip(titles, *columns, strict=True) if set(row[1:]) != {"-"}])


def _pair(first: float | None, joint: str, second: float | None) -> str:
    return "-" if first is None else f"{percent(first)} {joint} {percent(second)}"
