"""Numbers as many countries type them, which YAML would read as something else without a word."""

import re
from itertools import pairwise

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

_WHOLE = re.compile(r"[-+]?[0-9]+")
_AFTER_COMMA = re.compile(r"[0-9]+([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.000")


def misread_number(node: Node) -> tuple[Node, str] | None:
    """The first such number directly in a mapping or a list, and what to say of it."""
    if isinstance(node, MappingNode):
        for key, value in node.value:
            if key.value == "draws" and _is_plain(value, _THOUSANDS):
                return value, f"write draws as {value.value.replace('.', '_')}, or without decimals"
        neighbours = [(value, key) for (_, value), (key, _) in pairwise(node.value)]
    elif isinstance(node, SequenceNode):
        pairs = pairwise(node.value)
        neighbours = [(a, b) for a, b in pairs if a.end_mark.line == b.start_mark.line]
        if all(_only_a_comma_between(*pair) for pair in neighbours):  # as in [1,2,3]
            return None
    else:
        return None
    for first, second in neighbours:
        is_split = _is_plain(first, _WHOLE) and _is_plain(second, _AFTER_COMMA)
        if is_split and _only_a_comma_between(first, second):
            return first, (
                f"{first.value},{second.value} could be one number or two. Write a decimal point "
                "and no thousands separators, or put a space after the comma"
            )
    return None


def _is_plain(node: Node, pattern: re.Pattern[str]) -> bool:
    return isinstance(node, ScalarNode) and not node.style and bool(pattern.fullmatch(node.value))


def _only_a_comma_between(first: Node, second: Node) -> bool:
    end, start = first.end_mark, second.start_mark
    return (start.line, start.column) == (end.line, end.column + 1)
