"""Scores: one model's answers on a study's test photos."""

from dataclasses import dataclass

from leafedge.formats.documents import DocumentFormat
from leafedge.formats.result import Answer


@dataclass(frozen=True)
class Scores:
    scored: str  # what answered: the trained model, or which export
    labels: tuple[str, ...]
    answers: tuple[Answer, ...]
    seen: tuple[str, ...]  # ids of the test photos of which it learned a copy


SCORES = DocumentFormat("scores", 1, Scores)
