"""Every figure of docs/results.md, including those that `leafedge bench` does not print.

python benchmarks/figures.py RESULTS_DIR
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

from leafedge.measuring.report.comparison import read_results
from leafedge.runtime.evaluation import by_region, score


def text(figure):
    return f"{100 * figure.value:.1f} ({100 * figure.low:.1f}-{100 * figure.high:.1f})"


def calibration_error(answers):
    """Expected calibration error over ten bins of equal width."""
    confidence = np.array([answer.confidence for answer in answers])
    right = np.array([answer.label == answer.truth for answer in answers])
    bins = np.minimum((confidence * 10).astype(int), 9)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(answers)


for result in read_results([Path(sys.argv[1])]):
    print(f"{result.bundle}: {result.origin.name}, {result.precision}")
    for region, answers in by_region(result.answers).items():
        counts = Counter(answer.truth for answer in answers)
        common = [answer for answer in answers if counts[answer.truth] >= 5]
        print(f"  {region}: calibration error {100 * calibration_error(answers):.1f}")
        for name, figure in score(result.kind, answers).items():
            print(f"    {name} {text(figure)}")
        if common:
            figure = score(result.kind, common)["macro_f1"]
            print(f"    macro_f1, classes with 5 photos or more: {text(figure)}")
