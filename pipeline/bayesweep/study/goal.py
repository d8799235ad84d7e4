"""What the rounds of an ordinary simulator close in on."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesweep.study.points import Points


@dataclass(frozen=True)
class Goal:
    """One observed dataset, as one model meets it. Datasets with equal goals share a fit."""

    values: dict[str, float]  # of the statistics that are weighed together
    resolutions: dict[str, float]
    design: dict[str, Any]  # the values of the model's grid that the dataset fixes

    def points_among(self, points: Points) -> Points:
        """Return the grid points that have this dataset's design."""
        keep = np.ones(len(points), bool)
        for name, value in self.design.items():
            axis = points.axes[name]
            keep &= np.array([each == value for each in axis.values])[axis.codes]
        return points.selected(keep)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Goal":
        """Return the goal that `to_json` gave."""
        return cls(stored["values"], stored["resolutions"], stored["design"])

    def to_json(self) -> dict[str, Any]:
        """Return the goal as it is stored, and hashed into its key and its seeds."""
        return {"values": self.values, "resolutions": self.resolutions, "design": self.design}

    def key(self, points: Points) -> str:
        """Return a digest that depends on no other dataset, nor on points that only they meet."""
        axes = self.points_among(points).axes
        grid = {name: axis.array()[axis.codes].tolist() for name, axis in axes.items()}
        text = json.dumps([self.to_json(), grid], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]
