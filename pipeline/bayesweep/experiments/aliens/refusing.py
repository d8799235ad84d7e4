"""Errors that name a line of the trial table."""

import pandas as pd

import bayesweep


def refuse(table: pd.DataFrame, wrong: pd.Series, column: str, advice: str) -> None:
    """Stop at the first line that is `wrong`, if any is."""
    if not wrong.any():
        return
    line = wrong.index[wrong].min()
    cell = table.loc[line, column]
    found = "empty" if pd.isna(cell) else repr(cell[:60]) if isinstance(cell, str) else f"{cell:g}"
    raise bayesweep.InputError(f"line {line}: {column} is {found}; {advice}.")


def whole_numbers(values: pd.Series, low: int, high: int) -> pd.Series:
    return values.between(low, high) & (values == values.round())
