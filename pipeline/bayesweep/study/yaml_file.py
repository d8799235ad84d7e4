"""YAML 1.2 files, read with the line of every key and checked against a schema."""

import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from bayesweep.errors import InputError, suggest
from bayesweep.study.limits import MAX_YAML_BYTES, MAX_YAML_DEPTH, MAX_YAML_VALUES
from bayesweep.study.problems import Key, Problem

Schema = TypeVar("Schema", bound=BaseModel)

_TOO_DEEP = f"is nested past the limit of {MAX_YAML_DEPTH} levels"
_NUMBER_TAGS = (":int", ":float")
_TYPE_FAULTS = {
    "dict_type": "must be a mapping of keys to values",
    "model_type": "must be a mapping of keys to values",
    "list_type": "must be a list, like [a, b]",
    "string_type": "must be text (quote a name that looks like a number)",
    "string_pattern_mismatch": "must not hold control characters",
}
_WHOLE = re.compile(r"[-+]?[0-9]+")
_AFTER_COMMA = re.compile(r"[0-9]+([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.000")


@dataclass(frozen=True)
class Origin:
    """Where a document's keys were typed."""

    path: Path | None = None
    lines: dict[Key, int] = field(default_factory=dict)
    overridden: tuple[Key, ...] = ()

    def is_overridden(self, key: Key) -> bool:
        """Return whether the command line set this key, or one above or below it."""
        return any(key[: len(each)] == each[: len(key)] for each in self.overridden if key)

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Turn a Problem that is raised inside into an InputError that names its file and line."""
        try:
            yield
        except Problem as problem:
            raise InputError(self.describe(problem)) from problem.__cause__

    def describe(self, problem: Problem) -> str:
        """Return a problem's message, led by its file and line, or by "command line"."""
        key = problem.key
        is_below = any(key[: len(each)] == each for each in self.overridden)
        if is_below or (self.is_overridden(key) and key not in self.lines):
            return f"command line: {problem}"
        if self.path is None:
            return str(problem)
        while key and key not in self.lines:
            key = key[:-1]
        return (
            f"{self.path}, line {self.lines[key]}: {problem}" if key else f"{self.path}: {problem}"
        )


def stays_as_typed(key: Key) -> bool:
    """Return whether a key holds text however it looks: a dataset's name, or a command's word."""
    return key[:2] == ("data", "exclude") or key[2:4] == ("simulator", "command")


def read_yaml(path: Path, is_word: Callable[[Key], bool] = stays_as_typed) -> tuple[Any, Origin]:
    """Return a file's document, and the line of each of its keys.

    The values under some keys stay as typed, even where they look like numbers.
    """
    try:
        with path.open("rb") as file:
            content = file.read(MAX_YAML_BYTES + 1)
        if len(content) > MAX_YAML_BYTES:
            raise InputError(f"{path}: is larger than the limit of {MAX_YAML_BYTES:,} bytes")
        text = content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None
    document, lines = _parse(text, str(path), is_word)
    return document, Origin(path, lines)


def parse_value(text: str, source: str, under: str = "") -> Any:
    """Parse a value from the command line, as it would be read under this dotted key."""
    return _parse(text, source, lambda key: stays_as_typed((*under.split("."), *key)))[0]


def dump_yaml(document: Any) -> str:
    """Return a document as YAML, with its keys in their own order."""
    yaml = YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.width = 100
    text = io.StringIO()
    yaml.dump(document, text)
    return text.getvalue()


def validated(schema: type[Schema], document: Any, origin: Origin) -> Schema:
    """Check a document against a schema. Raise InputError with the line of each fault."""
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        # A misspelt key is also a missing one; the spelling is the cause, so it goes first.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        messages = [origin.describe(_problem(schema, fault)) for fault in faults[:10]]
        raise InputError("\n".join(messages)) from None


def _parse(text: str, source: str, is_word: Callable[[Key], bool]) -> tuple[Any, dict[Key, int]]:
    yaml = YAML(typ="safe", pure=True)
    try:
        with warnings.catch_warnings(action="ignore"):
            root = yaml.compose(text)
            if root is None:
                return None, {}
            size, depth = _extent(root, {})
            if size > MAX_YAML_VALUES:
                raise InputError(
                    f"{source}: its aliases expand past the limit of {MAX_YAML_VALUES:,} values"
                )
            if depth > MAX_YAML_DEPTH:
                raise InputError(f"{source}: {_TOO_DEEP}")
            lines: dict[Key, int] = {}
            for key, line, node in [((), 1, root), *_walk(root, (), source)]:
                lines |= {key: line} if key else {}
                if is_word(key) and str(node.tag).endswith(_NUMBER_TAGS):
                    node.tag = "tag:yaml.org,2002:str"
            return yaml.constructor.construct_document(root), lines
    except MarkedYAMLError as error:
        raise InputError(_syntax_message(error, text, source)) from None
    except RecursionError:
        raise InputError(f"{source}: {_TOO_DEEP}, or an alias holds itself") from None
    except InputError:
        raise
    except (YAMLError, ValueError, TypeError, AssertionError) as error:
        raise InputError(f"{source}: is not valid YAML: {error}") from None


def _syntax_message(error: MarkedYAMLError, text: str, source: str) -> str:
    line = error.problem_mark.line if error.problem_mark else 0
    message = f"{source}, line {line + 1}: is not valid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line != line:
        message += f" ({error.context}, from line {error.context_mark.line + 1})"
    nearby = "".join(text.splitlines()[max(line - 1, 0) : line + 1])
    if "\t" in nearby or "\N{NO-BREAK SPACE}" in nearby:
        message += ". Use spaces, not tabs or non-breaking spaces"
    return message


def _children(node: Node) -> list[tuple[Any, Node, Node]]:
    """Return each child's key, the node that marks its line, and the child."""
    if isinstance(node, MappingNode):
        return [(str(key.value), key, value) for key, value in node.value]
    if isinstance(node, SequenceNode):
        return [(position, item, item) for position, item in enumerate(node.value)]
    return []


def _extent(node: Node, known: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """Return how many values it holds with its aliases expanded, and in how many levels."""
    if id(node) not in known:
        if isinstance(node, MappingNode) and any(_children(key) for key, _ in node.value):
            raise ValueError("a key must be a plain name")
        parts = [_extent(value, known) for _, _, value in _children(node)]
        depth = max((1 + depth for _, depth in parts), default=0)
        known[id(node)] = 1 + sum(size for size, _ in parts), depth
    return known[id(node)]


def _walk(node: Node, above: Key, source: str) -> Iterator[tuple[Key, int, Node]]:
    seen: dict[Any, int] = {}
    if found := _misread_number(node):
        line = found[0].start_mark.line + 1
        raise InputError(f"{source}, line {line}: {Problem(found[1], *above)}")
    for name, marker, child in _children(node):
        key, line = (*above, name), marker.start_mark.line + 1
        if name in seen:
            problem = Problem(f"duplicate key, first given on line {seen[name]}", *key)
            raise InputError(f"{source}, line {line}: {problem}")
        seen[name] = line
        yield key, line, child
        yield from _walk(child, key, source)


def _problem(schema: type[BaseModel], fault: Any) -> Problem:
    key = tuple(part for part in fault["loc"] if part != "[key]")
    if isinstance(cause := fault.get("ctx", {}).get("error"), Problem):
        return Problem(cause.message, *key, *cause.key)
    if fault["type"] == "extra_forbidden":
        return Problem(f"unknown key. {suggest(key[-1], _fields_at(schema, key[:-1]))}", *key)
    if fault["type"] == "missing":
        return Problem("is required", *key)
    message = _TYPE_FAULTS.get(fault["type"]) or fault["msg"].replace("Input should", "must")
    found = "but is empty" if fault["input"] is None else f"not {fault['input']!r:.80}"
    return Problem(f"{message}, {found}", *key)


def _fields_at(schema: Any, key: Key) -> list[str]:
    for part in key:
        is_section = isinstance(schema, type) and issubclass(schema, BaseModel)
        schema = schema.model_fields[part].annotation if is_section else get_args(schema)[-1]
    forms = get_args(schema) or [schema]
    return [name for form in forms for name in getattr(form, "model_fields", ())]


def _misread_number(node: Node) -> tuple[Node, str] | None:
    """Return the first number, such as 1,5, that YAML would silently misread; and a message.

    It looks only at the values directly in this mapping or list.
    """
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
