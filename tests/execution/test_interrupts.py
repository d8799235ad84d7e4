import signal

import pytest

from bayesweep.execution.interrupts import Interrupts
from projects import handling


def test_a_hang_up_stops_a_run_unless_it_was_started_under_nohup():
    with handling(signal.SIGHUP, signal.SIG_IGN), Interrupts() as interrupts:
        signal.raise_signal(signal.SIGHUP)
    assert interrupts.received is None
    with handling(signal.SIGHUP, print), Interrupts(), pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGHUP)
