"""Rows of an adaptive round, which come with their parameters and a seed of their own."""

from dataclasses import dataclass, fields, replace

import numpy as np

from bayesweep.simulators.job import ModelJob
from bayesweep.study.sampler import Sampler, Segment


@dataclass(frozen=True)
class Given:
    """Some rows, numbered within their round. They begin a call of the simulator, and end one."""

    seed: int
    start: int
    stop: int
    varying: dict[str, np.ndarray]

    def part(self, start: int, stop: int) -> "Given":
        rows = slice(start - self.start, stop - self.start)
        return Given(self.seed, start, stop, {n: each[rows] for n, each in self.varying.items()})

    def job(self, job: ModelJob) -> ModelJob:
        own = {each.name: getattr(job.sampler, each.name) for each in fields(Sampler)}
        own |= {"segments": [Segment(0, 0, 1, 0, self.stop)], "given": self}
        return replace(job, seed=self.seed, sampler=_GivenSampler(**own))


@dataclass(frozen=True)
class _GivenSampler(Sampler):
    given: Given

    def settings(self, start: int, stop: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        return np.zeros(stop - start, int), self.given.part(start, stop).varying
