import numba  # noqa: F401
import numpy as np
import pytest

from bayesweep.execution import progress


@pytest.fixture
def line_after(tmp_path, monkeypatch, capsys):
    """The last line shown, given the rows done of 1,000 at each of some seconds."""

    def show(done_at, threads=2):
        shown = progress.Progress(tmp_path / "log")
        with shown.showing():
            for now, done in done_at.items():
                monkeypatch.setattr(progress.time, "monotonic", lambda now=now: now)
                shown.update({"m": np.array([1000 - done, done, 0])}, f"{threads} workers", threads)
            monkeypatch.undo()
        return capsys.readouterr().err.splitlines()[-1]

    return show


def test_start_up_does_not_count_towards_the_rate(line_after):
    line = line_after({0: 0, 50: 100, 51: 200, 52: 300})
    assert line == "300 of 1,000 rows, 100 rows/s, 7 s left, 2 workers"


def test_a_long_wait_is_explained(line_after):
    assert line_after({0: 0, 20: 0}).endswith("2 workers, Numba may be compiling")
    assert line_after({0: 0, 20: 0}, threads=0).endswith("0 workers")
    assert line_after({0: 0, 1: 5, 101: 5}).endswith("no row has finished for 1.7 min")
