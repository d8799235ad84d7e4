"""Identify a function in a file by its source and that of the project code it uses.

Comments, docstrings, layout and unrelated definitions do not count. In doubt, code counts.
"""

import ast
import hashlib
import symtable
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bayesweep.study.modules import ModuleText, with_parents

EVERYTHING = "*"
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@dataclass(frozen=True)
class _Statement:
    node: ast.stmt
    text: str
    defines: frozenset[str]  # empty if it may affect anything, as a bare call may
    reads: frozenset[str]


def source_hash(module: str, name: str, find: Callable[[str], ModuleText | None]) -> str:
    """`find` gives a module's text if it belongs to the project."""
    trace = _Trace(find)
    trace.need(module, name)
    used = [
        "\n".join(each.text for each in statements if id(each) in trace.used)
        for statements in trace.statements.values()
    ]
    return hashlib.sha256("\0".join([name, *sorted(filter(None, used))]).encode()).hexdigest()[:16]


class _Trace:
    def __init__(self, find: Callable[[str], ModuleText | None]) -> None:
        self.find = find
        self.texts: dict[str, ModuleText | None] = {}
        self.statements: dict[str, list[_Statement]] = {}
        self.needed: set[tuple[str, str]] = set()
        self.used: set[int] = set()

    def need(self, module: str, path: str) -> None:
        """Use what `module.path` stands for, where `path` is a dotted name or EVERYTHING."""
        if (module, path) in self.needed or path.count(".") > 8:
            return
        self.needed.add((module, path))
        name, _, rest = path.partition(".")
        if name != EVERYTHING and self._text(f"{module}.{name}"):
            self.need(f"{module}.{name}", rest or EVERYTHING)
        if (text := self._text(module)) is None:
            return
        for statement in self.statements[module]:
            node = statement.node
            is_import = isinstance(node, ast.Import | ast.ImportFrom)
            if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
                self.used.add(id(statement))
                self.need(text.target(node), path)
            elif name in statement.defines or name == EVERYTHING or not statement.defines:
                if is_import:  # follow only the attribute that is wanted from it
                    self.used.add(id(statement))
                    self._follow(text, node, [path] if name != EVERYTHING else statement.defines)
                elif id(statement) not in self.used:
                    self.used.add(id(statement))
                    self._use(text, statement)

    def _use(self, text: ModuleText, statement: _Statement) -> None:
        paths = list(_dotted_names(statement.node))
        for path in paths:
            if path.partition(".")[0] in statement.reads:
                self.need(text.name, path)
        if statement.reads & {"globals", "eval", "exec"} or "sys.modules" in paths:
            self.need(text.name, EVERYTHING)
        for node in ast.walk(statement.node):
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._follow(text, node, [*paths, *(_bound(alias) for alias in node.names)])

    def _follow(self, text: ModuleText, node: ast.AST, paths: frozenset[str] | list[str]) -> None:
        assert isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names:
            for name, _, rest in (path.partition(".") for path in paths):
                if name != _bound(alias):
                    continue
                if isinstance(node, ast.ImportFrom):
                    self.need(text.target(node), f"{alias.name}.{rest}".strip("."))
                elif rest:
                    self.need(alias.name if alias.asname else name, rest)
                else:
                    for each in with_parents(alias.name):
                        self.need(each, EVERYTHING)

    def _text(self, module: str) -> ModuleText | None:
        if module not in self.texts:
            text = self.texts[module] = self.find(module)
            if text:
                self.statements[module] = _statements(text.parse())
        return self.texts[module]


def _statements(tree: ast.Module) -> list[_Statement]:
    for scope in ast.walk(tree):
        if isinstance(scope, _Definition | ast.Module) and ast.get_docstring(scope) is not None:
            scope.body = scope.body[1:] or [ast.Pass()]
    nodes = [part for node in tree.body for part in _one_name_each(node)]
    reads = {id(node): _globals_read(node) for node in nodes}
    definitions = {node.name: node for node in nodes if isinstance(node, _Definition)}
    statements = []
    for node in nodes:
        defines = _defined(node)
        # A decorator of the project's own may file the function in a registry.
        for decorator in getattr(node, "decorator_list", ()):
            root = next(_dotted_names(decorator), "").partition(".")[0]
            if root in definitions:
                defines |= {root} | reads[id(definitions[root])] - _imported(nodes)
        statements.append(_Statement(node, ast.unparse(node), frozenset(defines), reads[id(node)]))
    return statements


def _one_name_each(node: ast.stmt) -> list[ast.stmt]:
    """Split imports, so that importing one more name changes nothing for the others."""
    if isinstance(node, ast.Import):
        return [ast.Import([alias]) for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [ast.ImportFrom(node.module, [alias], node.level) for alias in node.names]
    is_main_guard = isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"
    return node.orelse if is_main_guard and isinstance(node, ast.If) else [node]


def _defined(node: ast.stmt) -> set[str]:
    if isinstance(node, _Definition):
        return {node.name}
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {_bound(alias) for alias in node.names}
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return {n.id for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)}
    return set()


def _imported(nodes: list[ast.stmt]) -> set[str]:
    return {
        n for node in nodes if isinstance(node, ast.Import | ast.ImportFrom) for n in _defined(node)
    }


def _bound(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _globals_read(node: ast.stmt) -> frozenset[str]:
    tables, names = [symtable.symtable(ast.unparse(node), "<source>", "exec")], set()
    while tables:
        table = tables.pop()
        tables += table.get_children()
        # In a class body, `x = x` reads the global.
        names |= {
            symbol.get_name()
            for symbol in table.get_symbols()
            if symbol.is_referenced() and (symbol.is_global() or table.get_type() != "function")
        }
    return frozenset(names)


def _dotted_names(node: ast.AST) -> Iterator[str]:
    """Each name in the code, with the attributes that follow it: `np.random.normal`."""
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.insert(0, node.attr)
        node = node.value
    if isinstance(node, ast.Name):
        yield ".".join([node.id, *attributes])
    for child in ast.iter_child_nodes(node):
        yield from _dotted_names(child)
