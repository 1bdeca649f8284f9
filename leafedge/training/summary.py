"""What `train`, `import` and `distill` print."""

from leafedge.formats.run import Run, ValidationScore
from leafedge.formats.tables import percent, table
from leafedge.metrics.views import VIEWS


def run_summary(run: Run) -> str:
    if not run.validation:
        return run.origin.title
    shown = VIEWS[run.model.kind].metrics_for(run.model.labels)
    metrics = {name: title for name, title in shown.items() if hasattr(ValidationScore, name)}
    rows = [
        (region, str(score.photos), *(percent(getattr(score, metric)) for metric in metrics))
        for region, score in run.validation.items()
    ]
    method = "cross-validation" if run.cross_validated else "validation"
    return f"{run.origin.title}\n{table([(method, 'photos', *metrics.values()), *rows])}"
