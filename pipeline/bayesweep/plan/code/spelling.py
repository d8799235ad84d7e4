"""A statement as text that is the same on every version of Python, whose f-strings are not."""

import ast
import copy
from typing import Any

_QUOTES = ("'", '"', '"""', "'''")  # in Python's order of preference


def spellings(node: ast.stmt) -> tuple[str, str, str]:
    """Return a statement as Python 3.11 spells it, as 3.12.1 and 3.13.0 do, and as this one does.

    The first identifies code. Older runs recorded whichever their Python gave.
    """
    own = ast.unparse(node)
    if not any(isinstance(each, ast.JoinedStr) for each in ast.walk(node)):
        return own, own, own
    apart, nested = (ast.unparse(_Speller(n).visit(copy.deepcopy(node))) for n in (False, True))
    return apart, nested, own


class _Speller(ast.NodeTransformer):
    def __init__(self, nests_quotes: bool) -> None:
        self._nests_quotes = nests_quotes

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.Name:
        """Replace an f-string by a name that is its text."""
        parts = [(self._part(each), isinstance(each, ast.Constant)) for each in node.values]
        avoided = "\0".join(text for text, is_plain in parts if is_plain or not self._nests_quotes)
        fitting = (each for each in _QUOTES if each not in avoided and each[0] != avoided[-1:])
        quote = next(fitting, _QUOTES[-1])
        return ast.Name(f"f{quote}{''.join(text for text, _ in parts)}{quote}")

    def _part(self, node: Any) -> str:
        if isinstance(node, ast.Constant):
            text = str(node.value).replace("{", "{{").replace("}", "}}")
            return "".join(c if c in "'\"" else repr(c)[1:-1] for c in text)
        value = ast.unparse(self.visit(node.value))
        if isinstance(node.value, ast.IfExp | ast.Lambda):
            value = f"({value})"
        conversion = f"!{chr(node.conversion)}" if node.conversion != -1 else ""
        spec = f":{''.join(map(self._part, node.format_spec.values))}" if node.format_spec else ""
        space = " " if value.startswith("{") else ""
        return f"{{{space}{value}{conversion}{spec}}}"
