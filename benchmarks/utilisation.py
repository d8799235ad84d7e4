"""How busy two workers are, from the start of the first dataset to the end of the last."""

import tempfile

import pandas as pd
from measuring import SIMULATORS

import bayesweep

CASES = {
    "10 ms": (0.01, 4000),
    "1 s": (1.0, 40),
    "10 ms to 1 s": ({"prior": "loguniform", "low": 0.01, "high": 1}, 190),
}


def main() -> None:
    for name, (seconds, draws) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            log = f"{folder}/calls.csv"
            parameters = {"seconds": seconds, "log": log}
            model = {"simulator": f"{SIMULATORS}:busy", "parameters": parameters}
            study = bayesweep.Study(draws=draws, models={"busy": model})
            bayesweep.run(study, f"{folder}/run", workers=2, report=False)
            calls = pd.read_csv(log, names=["row", "seconds", "began", "ended"])
        available = 2 * (calls.ended.max() - calls.began.min())
        table = calls.drop_duplicates("row")  # a call that only tests a row again is overhead
        inside = (table.ended - table.began).sum() / available
        print(
            f"{name}: in the simulator {inside:.1%}; its CPU {table.seconds.sum() / available:.1%}"
        )


if __name__ == "__main__":
    main()
