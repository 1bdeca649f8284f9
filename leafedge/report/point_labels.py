"""Which side of its point each label of a scatter plot stands on."""

import math
from collections.abc import Sequence

Spot = tuple[float, float]  # in pixels, rightwards and upwards

# Plotly's positions, and about where they put a label's middle. The best come first.
_SIDES = {
    "bottom right": (22, -14),
    "top right": (22, 14),
    "top left": (-22, 14),
    "bottom left": (-22, -14),
    "middle left": (-22, 0),
    "middle right": (22, 0),
}
_CLEAR = 40


def label_sides(points: Sequence[Spot]) -> list[str]:
    """Away from other points and labels, since a label is read as its nearest point's."""
    sides: list[str] = []
    labels: list[Spot] = []
    for index, (x, y) in enumerate(points):
        others = [*points[:index], *points[index + 1 :], *labels]
        spots = {side: (x + right, y + up) for side, (right, up) in _SIDES.items()}
        room = {
            side: min([_CLEAR, *(math.dist(spot, other) for other in others)])
            for side, spot in spots.items()
        }
        sides.append(max(room, key=room.__getitem__))
        labels.append(spots[sides[-1]])
    return sides
