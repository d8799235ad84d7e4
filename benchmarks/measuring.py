"""Shared by the benchmarks that time whole commands."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

BAYESWEEP = [str(Path(sys.executable).with_name("bayesweep"))]
SIMULATORS = Path(__file__).with_name("simulators.py").absolute()


@dataclass
class Measured:
    seconds: float
    megabytes: float  # the peak resident size of the largest process
    cpu_seconds: float = 0.0  # of all its processes

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.0f} CPU s, {self.megabytes:.0f} MB"


def measure(*arguments: object, folder: Path) -> Measured:
    began, peak, before = time.perf_counter(), 0, _cpu_of_children()
    with (folder / "output.log").open("w") as log:
        process = psutil.Popen(
            [*BAYESWEEP, *map(str, arguments)], cwd=folder, stdout=log, stderr=log
        )
        while True:
            try:
                process.wait(0.25)
                break
            except psutil.TimeoutExpired:
                peak = max(peak, _largest_peak(process))
    if process.returncode:
        raise SystemExit((folder / "output.log").read_text())
    return Measured(time.perf_counter() - began, peak / 1e6, _cpu_of_children() - before)


def median_of(repeats: list[Measured]) -> Measured:
    middle = sorted(repeats, key=lambda each: each.seconds)[len(repeats) // 2]
    return Measured(middle.seconds, max(each.megabytes for each in repeats), middle.cpu_seconds)


def _cpu_of_children() -> float:
    times = psutil.Process().cpu_times()
    return times.children_user + times.children_system


def quick_command_seconds(*arguments: object, folder: Path, repeats: int = 7) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        subprocess.run(
            [*BAYESWEEP, *map(str, arguments)], cwd=folder, check=True, capture_output=True
        )
        times.append(time.perf_counter() - began)
    return sorted(times)[repeats // 2]


def _largest_peak(process: psutil.Process) -> int:
    """Linux keeps each process's high-water mark, so sampling misses no peak between samples."""
    peak = 0
    with suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            with suppress(OSError, IndexError):
                status = Path(f"/proc/{each.pid}/status").read_text()
                peak = max(peak, int(status.split("VmHWM:")[1].split()[0]) * 1024)
    return peak
