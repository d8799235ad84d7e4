"""Where a worker's time goes on the trivial simulator of throughput.py, one dataset a call."""

import time

from measuring import SIMULATORS
from programs import seconds_per_row

from bayesweep.study.streams import RowStreams
from simulators import mean_of_ten

ROWS, ROUNDS = 300_000, 9


def in_a_loop(*, with_streams: bool) -> float:
    streams = RowStreams(1, "m")
    rng, began = streams.at(0), time.process_time()
    for row in range(ROWS):
        mean_of_ten(streams.at(row) if with_streams else rng, 0.5)
    return (time.process_time() - began) / ROWS


if __name__ == "__main__":
    stages = {
        "The simulator alone": lambda: in_a_loop(with_streams=False),
        "With a stream for each row": lambda: in_a_loop(with_streams=True),
        "Through a worker's sandbox": lambda: seconds_per_row(f"{SIMULATORS}:mean_of_ten", ROWS)[0],
    }
    # The stages alternate and the best round counts, since a shared machine's speed drifts.
    rounds = [{name: stage() for name, stage in stages.items()} for _ in range(ROUNDS)]
    for name in stages:
        print(f"{name}: {1e6 * min(each[name] for each in rounds):.1f} µs of CPU a row")
