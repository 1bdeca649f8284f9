"""Positions as metres on a flat map."""

from dataclasses import dataclass

import numpy as np

METRES_PER_DEGREE = 111_195.0


@dataclass(frozen=True)
class Projection:
    """Degrees to metres east and north of an origin. It is sinusoidal, and so keeps areas."""

    longitude: float
    latitude: float

    def metres(self, degrees: np.ndarray) -> np.ndarray:
        east = (degrees[:, 0] - self.longitude + 180) % 360 - 180
        east = east * np.cos(np.radians(degrees[:, 1]))
        return METRES_PER_DEGREE * np.column_stack([east, degrees[:, 1] - self.latitude])

    def degrees(self, metres: np.ndarray) -> np.ndarray:
        north = self.latitude + metres[:, 1] / METRES_PER_DEGREE
        east = self.longitude + metres[:, 0] / METRES_PER_DEGREE / np.cos(np.radians(north))
        return np.column_stack([(east + 180) % 360 - 180, north])
