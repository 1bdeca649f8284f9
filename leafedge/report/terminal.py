"""Text for a terminal."""

from collections.abc import Sequence


def table(rows: Sequence[Sequence[object]]) -> str:
    """A column whose last cell is a whole number is set to the right."""
    texts = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    sides = [">" if isinstance(cell, int) else "<" for cell in rows[-1]]
    lines = (zip(row, sides, widths, strict=True) for row in texts)
    return "\n".join(
        "".join(f"  {text:{side}{width}}" for text, side, width in line).rstrip() for line in lines
    )


def printable(line: str) -> str:
    """File names can hold terminal escapes, or bytes that are not text."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
