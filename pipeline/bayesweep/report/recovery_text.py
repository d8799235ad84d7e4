"""What `bayesweep recover` found, for the terminal."""

import pandas as pd

from bayesweep.inference.checks.recovered import Recovered
from bayesweep.report.text import percent, printable


def recovery_text(recovered: Recovered) -> str:
    """Return tables of how well the models and their parameters were recovered."""
    chosen, blocks = recovered.models, []
    if len(recovered.compared) > 1:
        counts = recovered.confusion.astype(int).rename_axis(index=None, columns=None)
        blocks.append(
            "The model that played had the most evidence for "
            f"{(chosen.simulated == chosen.chosen).sum():,} of {len(chosen):,} participants.\n"
            f"Rows are the models that played, and columns the ones chosen:\n{counts.to_string()}"
        )
    if unknown := (chosen.chosen == "").sum():
        blocks.append(f"For {unknown:,}, some evidence is unknown: run/log_evidence.csv says why.")
    numeric = recovered.parameters.dropna(subset="low")
    rows = {
        key: (
            f"{each['mean'].corr(each.true):.2f}" if each.true.nunique() > 2 else "",
            percent(each.true.between(each.low, each.high).mean()),
        )
        for key, each in numeric.groupby(["model", "parameter"], sort=False)
    }
    if rows:
        table = pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(rows), ["r", "held"])
        blocks.append(
            "Each parameter's posterior mean correlates with its true value by r. About 95% of the"
            f"\ncentral 95% intervals should have held it:\n{table.to_string()}"
        )
    return "\n".join(map(printable, "\n\n".join(blocks).split("\n")))
