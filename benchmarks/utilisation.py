"""How busy two workers are, from the start of the first dataset to the end of the last."""

import tempfile

from measuring import SIMULATORS

import bayesweep

CASES = {
    "10 ms": (0.01, 4000),
    "1 s": (1.0, 40),
    "10 ms to 1 s": ({"prior": "loguniform", "low": 0.01, "high": 1}, 190),
}


def main() -> None:
    for name, (seconds, draws) in CASES.items():
        model = {"simulator": f"{SIMULATORS}:busy", "parameters": {"seconds": seconds}}
        study = bayesweep.Study(draws=draws, models={"busy": model})
        with tempfile.TemporaryDirectory() as folder:
            table = bayesweep.run(study, folder, workers=2, report=False).table("busy")
        available = 2 * (table.ended.max() - table.began.min())
        inside = (table.ended - table.began).sum() / available
        print(
            f"{name}: in the simulator {inside:.1%}; its CPU {table.seconds.sum() / available:.1%}"
        )


if __name__ == "__main__":
    main()
