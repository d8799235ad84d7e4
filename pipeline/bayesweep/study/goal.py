"""What the rounds of an ordinary simulator close in on."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from bayesweep.study.points import Points


@dataclass(frozen=True)
class Goal:
    """One observed dataset, as one model meets it. Datasets with equal goals share a track."""

    values: dict[str, float]  # of the statistics that are weighed together
    resolutions: dict[str, float]
    design: dict[str, Any]  # the values of the model's grid that the dataset fixes

    def points_among(self, points: Points) -> Points:
        keep = np.ones(len(points), bool)
        for name, value in self.design.items():
            axis = points.axes[name]
            keep &= np.array([each == value for each in axis.values])[axis.codes]
        return points.selected(keep)

    def key(self, points: Points) -> str:
        """It does not depend on the other datasets, or on grid points that only they meet."""
        axes = self.points_among(points).axes
        grid = {name: axis.array()[axis.codes].tolist() for name, axis in axes.items()}
        text = json.dumps([asdict(self), grid], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]
