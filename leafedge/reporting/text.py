"""Runs, bundles and results as terminal text."""

from leafedge.formats.bundle import Bundle
from leafedge.formats.gate import RegionGate
from leafedge.formats.model import Origin
from leafedge.formats.result import STAGES, Result
from leafedge.formats.run import Run, ValidationScore
from leafedge.reporting.results.comparison import Comparison, cautions_of, device_of, how_it_ran
from leafedge.reporting.results.verdicts import Verdict
from leafedge.reporting.tables import percent, table, with_interval
from leafedge.reporting.tasks import VIEWS


def run_summary(run: Run) -> str:
    if not run.validation:
        return _title(run.origin)
    shown = VIEWS[run.model.kind].metrics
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
            f"{variant.name}{mixed}: {gate.verdict}, on {variant.checked_with['runtime']}; "
            f"{view.outputs} within {gate.max_probability_gap:.1g} of the trained model's"
        )
        if gate.recorded:
            lines.append(f"  This check was not run now. It was recorded {gate.recorded}.")
        if gate.regions:
            trained = f"trained {view.metrics[gate.metric]}"
            scores = ("validation photos", trained, "exported", "answered ok")
            header = ("region", *scores, "compared", "loss (90%)", view.changed, "gate")
            lines.append(table([header, *(_gate_row(*item) for item in gate.regions.items())]))
            lines += [
                f"  {name} is inconclusive: {region.advice}."
                for name, region in gate.regions.items()
                if region.verdict == "inconclusive"
            ]
    if bundle.target == "web":
        lines.append("Put the folder on a web host with HTTPS, or try it with `leafedge serve`.")
    elif not all(variant.verified_on_target for variant in bundle.variants):
        lines.append(f"Not yet run on {bundle.target}: `leafedge doctor` there verifies it.")
    return "\n".join(lines)


def result_summary(result: Result) -> str:
    percentiles = ", ".join(f"p{p} {result.latency.percentile(p):.1f}" for p in (50, 90, 99))
    stages = ", ".join(f"{stage} {result.latency.percentile(50, [stage]):.1f}" for stage in STAGES)
    lines = [
        f"{result.bundle}: {result.origin.name}",
        f"  {how_it_ran(result)}, on {device_of(result)}",
        f"  latency in ms: {percentiles} ({stages})",
        f"  {', '.join(_costs(result))}",
    ]
    if windows := result.telemetry.sustained:
        first, last = windows[0], windows[-1]
        minutes = last.seconds / 60
        lines.append(f"  p90 over {minutes:.1f} min: {first.p90_ms:.1f} to {last.p90_ms:.1f} ms")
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
        ("{:.1f} mJ an answer", used.joules_per_answer, 0.001),
    ]
    return [text.format(value / unit) for text, value, unit in costs if value is not None]


def _regions_table(result: Result) -> str:
    """The worst region first. A detector's classes stand under their region."""
    view = VIEWS[result.kind]

    def merit(name: str) -> float:
        figure = result.regions[name].metrics.get(result.kind.metric)
        return figure.value if figure else 1

    rows = [("region", "photos", "groups", *view.metrics.values())]
    for name in sorted(result.regions, key=merit):
        region = result.regions[name]
        figures = (with_interval(region.metrics.get(metric)) for metric in view.metrics)
        title = f"{name} (synthetic)" if region.synthetic else name
        rows.append((title, str(region.photos), str(region.groups or "-"), *figures))
        for label in dict.fromkeys(key.partition(":")[2] for key in region.metrics if ":" in key):
            cells = [with_interval(region.metrics[f"{ap}:{label}"]) for ap in view.class_metrics]
            rows.append((f"  {label}", "", "", *cells, *[""] * (len(view.metrics) - len(cells))))
    return table(rows)


def _title(origin: Origin) -> str:
    cautions = {
        "synthetic leaves": origin.synthetic,
        "from random weights": origin.random_weights,
        "its training photos are unknown": origin.imported,
    }
    return " ".join([origin.name, *(f"[{text}]" for text, holds in cautions.items() if holds)])


def _gate_row(name: str, gate: RegionGate) -> tuple[str, ...]:
    ok = f"{percent(gate.trained_ok_share)} to {percent(gate.exported_ok_share)}"
    scores = str(gate.photos), percent(gate.trained), percent(gate.exported), ok
    loss = " to ".join(map(percent, gate.loss_interval or [None]))
    changed = f"{gate.changed} of {gate.confident}" if gate.confident else percent(None)
    return name, *scores, str(gate.compared or gate.photos), loss, changed, gate.verdict
