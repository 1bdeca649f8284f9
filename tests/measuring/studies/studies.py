"""Writes and runs small studies."""

import csv

import yaml
from commands import leafedge

TINY = {
    "models": ["test_resnet"],
    "settings": {"weights": "none", "size": 32, "views": [], "target_accuracy": 0.2},
}


def write_study(folder, **keys):
    path = folder / "study.yaml"
    path.write_text(yaml.safe_dump(keys, sort_keys=False))
    return path


def study(folder, *flags, exit_code=0, **keys):
    file = write_study(folder, **keys)
    return leafedge("study", file, "--out", folder / "out", *flags, exit_code=exit_code)


def table(folder, title):
    """The rows of figures.csv for the one table whose title starts so, by row and column."""
    with (folder / "out/report/figures.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["table"].startswith(title)]
    assert len({row["table"] for row in rows}) == 1
    return {(row["row"], row["column"]): row for row in rows}


def written(folder, pattern):
    return {path: path.stat().st_mtime_ns for path in (folder / "out").glob(pattern)}
