"""Arithmetic and comparisons of parameters or columns, interpreted and never run as Python."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, reduce
from keyword import iskeyword
from typing import Any, NamedTuple

import numpy as np

from bayesweep.errors import suggest
from bayesweep.study.limits import MAX_WHERE_CHARACTERS
from bayesweep.study.problems import Problem

# Users reason about the decimals they typed, for which 0.1 + 0.2 <= 0.3 is true.
TOLERANCE = 1e-12
# In a prior, this names the least or the greatest of a participant's values in a column.
EXTREME = re.compile(r"(min|max)\(([^\W\d]\w*)\)")

_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: lambda a, b: np.where(_equal(a, -b), 0.0, a + b),
    ast.Sub: lambda a, b: np.where(_equal(a, b), 0.0, a - b),
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.FloorDiv: lambda a, b: np.where(_divides(a, b), np.round(a / b), np.floor(a / b)),
    ast.Mod: lambda a, b: np.where(_divides(a, b), 0.0, np.mod(a, b)),
}
_ORDERINGS: dict[type, Callable[..., Any]] = {
    ast.Lt: lambda a, b: (a < b) & ~_equal(a, b),
    ast.LtE: lambda a, b: (a < b) | _equal(a, b),
    ast.Gt: lambda a, b: (a > b) & ~_equal(a, b),
    ast.GtE: lambda a, b: (a > b) | _equal(a, b),
}


# Python refuses a number such as 007, which in a table is a name.
_QUOTED_OR_PADDED = re.compile(r"""'[^']*'|"[^"]*"|(?<![\w.])(?<![eE][-+])(0+[1-9]\d*)(?![\w.])""")


class Cells(NamedTuple):
    """A column of trials, in which numbers, truth values and labels may stand together."""

    text: np.ndarray  # as typed
    numbers: np.ndarray  # as typed, with 1 and 0 for truth values, and NaN for the rest
    is_gap: np.ndarray  # also where a number is the code for one
    is_truth: np.ndarray

    @property
    def is_word(self) -> np.ndarray:
        """Whether each cell is neither a number nor a gap."""
        is_word: np.ndarray = np.isnan(self.numbers) & ~self.is_gap
        return is_word

    @property
    def values(self) -> np.ndarray:
        """The column as truth values or words, if it holds nothing else; otherwise as numbers."""
        if self.is_truth.all():
            return self.numbers.astype(bool).astype(object)
        if self.is_word.any() and (self.is_word | self.is_gap).all():
            return np.where(self.is_gap, np.nan, self.text)
        return np.where(self.is_gap, np.nan, self.numbers)


class _Columns(dict[str, np.ndarray]):
    of_rows = False
    may_lack_words = False
    cells: Mapping[str, Cells] = {}


def names_in(text: str) -> list[str]:
    """Return the columns that a condition may name, such as PsychoPy's key_resp.corr."""
    unquoted = re.sub(r"""'[^']*'|"[^"]*\"""", " ", text)
    names = re.findall(r"(?<![\w.])[^\W\d][\w.]*", unquoted)
    return [name for name in dict.fromkeys(names) if not iskeyword(name)]


def evaluate_where(
    text: str, given: Mapping[str, np.ndarray], of_rows: bool = False, may_lack_words: bool = False
) -> np.ndarray:
    """Return whether to keep each grid point, or row. Numbers come as floats, and words as objects.

    A word that matches nothing is taken for a slip, unless the columns `may_lack_words`.
    """
    columns = _Columns(given)
    columns.of_rows, columns.may_lack_words = of_rows, may_lack_words
    with _parsed(text, "a comparison such as alpha <= beta or n == 10") as tree:
        return _truth(tree, columns)


def evaluate_rows(
    text: str, cells: Mapping[str, Cells], others: Iterable[str], may_lack_words: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that surely meet a condition, and those that may: a label has no size.

    The names of `others` serve to suggest a column.
    """
    columns = _Columns(dict.fromkeys(others, np.array(np.nan)))
    columns.update({name: each.values for name, each in cells.items()})
    columns.of_rows, columns.may_lack_words, columns.cells = True, may_lack_words, cells
    text = _QUOTED_OR_PADDED.sub(lambda found: repr(found[1]) if found[1] else found[0], text)
    with _parsed(text, "a comparison such as rt < 10 or phase == 'test'") as tree:
        return _truth(tree, columns, False), _truth(tree, columns, True)


def evaluate_number(text: str, given: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return the value of arithmetic on these parameters."""
    with _parsed(text, "arithmetic such as 2 * split") as tree:
        return _number(tree, _Columns(given))


@lru_cache(maxsize=4096)
def names_used(text: str) -> frozenset[str]:
    """Return the parameters in an expression, with an element such as rates[0] as one name."""

    def names(node: ast.AST) -> Iterator[str]:
        if _is_name(node):
            yield ast.unparse(node)
        elif isinstance(node, ast.Call):
            raise _not_allowed(node)
        else:
            yield from (name for part in ast.iter_child_nodes(node) for name in names(part))

    with _parsed(text, "arithmetic or a comparison, such as 2 * split or early < late") as tree:
        return frozenset(names(tree)) - {"true", "false"}


def _is_name(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return bool(EXTREME.fullmatch(ast.unparse(node)))
    return isinstance(node, ast.Name | ast.Attribute | ast.Subscript)


@contextmanager
def _parsed(text: str, wanted: str) -> Iterator[ast.expr]:
    if len(text) > MAX_WHERE_CHARACTERS:
        raise Problem(f"is longer than the limit of {MAX_WHERE_CHARACTERS} characters")
    try:
        with np.errstate(all="ignore"):
            yield ast.parse(" ".join(text.split()), mode="eval").body
    except Problem:
        raise
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        raise Problem(f"{text!r} is not {wanted}") from None


def _truth(node: ast.expr, columns: _Columns, if_unknown: bool = False) -> np.ndarray:
    match node:
        case ast.BoolOp(op=operator, values=parts):
            join = np.logical_and if isinstance(operator, ast.And) else np.logical_or
            return reduce(join, [_truth(part, columns, if_unknown) for part in parts])
        case ast.UnaryOp(op=ast.Not(), operand=part):
            return ~_truth(part, columns, not if_unknown)
        case ast.Compare(left=left, ops=operators, comparators=rights):
            links = zip([left, *rights], operators, rights, strict=False)
            found = [
                np.where(_unknown(*link, columns), if_unknown, _compare(*link, columns))
                for link in links
            ]
            return reduce(np.logical_and, found)
    values = _value(node, columns)
    if values.dtype == object and all(isinstance(each, bool) for each in values.flat):
        return values.astype(bool)
    raise Problem(f"`{ast.unparse(node)}` is not a comparison")


def _unknown(left: ast.expr, operator: ast.cmpop, right: ast.expr, columns: _Columns) -> Any:
    """Return the rows in which a comparison needs a number, and finds a word."""
    sides = [s for s in (left, right) if type(operator) in _ORDERINGS or isinstance(s, ast.BinOp)]
    nodes = (node for side in sides if columns.cells for node in ast.walk(side))
    found = (columns.cells.get(ast.unparse(node)) for node in nodes)
    return np.any([cells.is_word for cells in found if cells], axis=0)


def _compare(left: ast.expr, operator: ast.cmpop, right: ast.expr, columns: _Columns) -> Any:
    if type(operator) in _ORDERINGS:
        return _ORDERINGS[type(operator)](_number(left, columns), _number(right, columns))
    if isinstance(operator, ast.In | ast.NotIn) and isinstance(right, ast.List | ast.Tuple):
        options = right.elts
    elif isinstance(operator, ast.Eq | ast.NotEq):
        options = [right]
    else:
        raise Problem("compare with <, <=, ==, !=, >=, > or `in [...]`")
    found = reduce(np.logical_or, [_same(left, each, columns) for each in options], np.False_)
    return found if isinstance(operator, ast.In | ast.Eq) else ~found


def _same(left: ast.expr, right: ast.expr, columns: _Columns) -> Any:
    a, b = _compared(left, right, columns), _compared(right, left, columns)
    same = np.asarray(a == b) if object in (a.dtype, b.dtype) else _equal(a, b)
    first, second = (columns.cells.get(ast.unparse(side)) for side in (left, right))
    if first and second:
        return same | (first.is_word & (first.text == second.text))
    if object not in (a.dtype, b.dtype):
        return same
    for literal, other in ((left, b), (right, a)):
        if not isinstance(literal, ast.Constant) or not other.ndim or same.any():
            continue
        if isinstance(word := literal.value, str) or columns.of_rows:
            present = [*map(str, dict.fromkeys(other.tolist()))]
            if columns.may_lack_words and str(word).lower() not in map(str.lower, present):
                continue
            advice = suggest(str(word), present)
            kind = "row" if columns.of_rows else "grid point"
            raise Problem(f"no {kind} has the value {word!r}. {advice:.200}")
    return same


def _compared(node: ast.expr, other: ast.expr, columns: _Columns) -> np.ndarray:
    """Return a column's cells as typed, where they meet a word or a number that was typed too."""
    values, cells = _value(node, columns), columns.cells.get(ast.unparse(node))
    if cells is None or (literal := _value(other, columns)).ndim:
        return values
    if isinstance(literal.item(), str):
        return cells.text
    return values if values.dtype == object else cells.numbers


def _number(node: ast.expr, columns: _Columns) -> np.ndarray:
    values = _value(node, columns)
    if values.dtype == object:
        raise Problem(f"`{ast.unparse(node)}` is a word, which can only be compared with == or !=")
    return values


def _value(node: ast.expr, columns: _Columns) -> np.ndarray:
    match node:
        case _ if _is_name(node) and ast.unparse(node) in columns:
            return columns[ast.unparse(node)]
        case ast.Name(id="true" | "false" as name):
            return np.array(name == "true", object)
        case ast.Name(id=name):
            kind = "column" if columns.of_rows else "grid, table or constant parameter"
            advice = suggest(name, columns)
            raise Problem(f"{name!r} is not a {kind} (words need quotes). {advice:.200}")
        case ast.Constant(value=str() | bool() as word):
            return np.array(word, object)
        case ast.Constant(value=int() | float() as number):
            return np.array(float(number))
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=part):
            return np.asarray(_number(part, columns) * (-1 if isinstance(sign, ast.USub) else 1))
        case ast.BinOp(left=left, op=operator, right=right) if type(operator) in _ARITHMETIC:
            calculate = _ARITHMETIC[type(operator)]
            return np.asarray(calculate(_number(left, columns), _number(right, columns)))
    raise _not_allowed(node)


def _not_allowed(node: ast.AST) -> Problem:
    return Problem(
        f"`{ast.unparse(node)}` is not allowed: use only arithmetic and comparisons of parameters"
    )


def _equal(a: Any, b: Any) -> Any:
    both_whole = (a == np.round(a)) & (b == np.round(b))
    close = np.abs(a - b) < TOLERANCE * np.maximum(np.abs(a), np.abs(b))
    return (a == b) | (close & ~both_whole)


def _divides(a: Any, b: Any) -> Any:
    return _equal(a / b, np.round(a / b))
