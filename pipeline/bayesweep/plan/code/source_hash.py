"""Identify a function in a file by its source and that of the project code it uses.

Comments, docstrings, layout and unrelated definitions do not count. In doubt, code counts.
"""

import ast
import hashlib
import symtable
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from bayesweep.plan.code.spelling import spellings
from bayesweep.simulators.code.modules import ModuleText, with_parents

EVERYTHING, NOTHING = "*", ""
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_Import = ast.Import | ast.ImportFrom
_Assignment = ast.Assign | ast.AnnAssign | ast.AugAssign


@dataclass(frozen=True)
class _Statement:
    """A statement at the top of a module."""

    node: ast.stmt
    defines: frozenset[str]
    has_effects: bool  # beyond the names that it defines, as a bare call may

    @cached_property
    def texts(self) -> tuple[str, str, str]:
        """Its `spellings`."""
        return spellings(self.node)

    @cached_property
    def reads(self) -> frozenset[str]:
        """The global names that it reads."""
        return _globals_read(self.texts[-1])


def source_hashes(module: str, name: str, find: Callable[[str], ModuleText | None]) -> list[str]:
    """Return a function's hash under each of its code's `spellings`.

    `find` gives the text of a project's module.
    """
    trace = _Trace(find)
    trace.need(module, name)
    used = [[s.texts for s in each if id(s) in trace.used] for each in trace.statements.values()]
    modules = [["\n".join(texts) for texts in zip(*each, strict=True)] for each in used if each]
    wholes = ["\0".join([name, *sorted(texts)]) for texts in zip(*modules, strict=True)] or [name]
    return list(dict.fromkeys(hashlib.sha256(each.encode()).hexdigest()[:16] for each in wholes))


class _Trace:
    """Follows names through a project's modules, and collects the statements that they need."""

    def __init__(self, find: Callable[[str], ModuleText | None]) -> None:
        self.find = find
        self.texts: dict[str, ModuleText | None] = {}
        self.statements: dict[str, list[_Statement]] = {}
        self.needed: set[tuple[str, str]] = set()
        self.used: set[int] = set()

    def need(self, module: str, path: str) -> None:
        """Use what `module.path` stands for. `path` is a dotted name, EVERYTHING or NOTHING."""
        if (module, path) in self.needed or path.count(".") > 8:
            return
        self.needed.add((module, path))
        name, _, rest = path.partition(".")
        if name not in (EVERYTHING, NOTHING) and self._text(f"{module}.{name}"):
            self.need(f"{module}.{name}", rest or EVERYTHING)
        if (text := self._text(module)) is None:
            return
        for statement in self.statements[module]:
            node = statement.node
            is_wanted = name in statement.defines or name == EVERYTHING
            if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
                self.used.add(id(statement))
                self.need(text.target(node), path)
            elif isinstance(node, _Import):
                self._run_imports(text, node)
                if is_wanted:  # follow only the attribute that is wanted from it
                    self.used.add(id(statement))
                    self._follow(text, node, [path] if name != EVERYTHING else statement.defines)
            elif (is_wanted or statement.has_effects) and id(statement) not in self.used:
                self.used.add(id(statement))
                self._use(text, statement)

    def _run_imports(self, text: ModuleText, node: _Import) -> None:
        """Use the statements that importing a module runs, whatever is then used of it."""
        for name in text.imported_by(node):
            self.need(name, NOTHING)

    def _use(self, text: ModuleText, statement: _Statement) -> None:
        paths = list(_dotted_names(statement.node))
        for path in paths:
            if path.partition(".")[0] in statement.reads:
                self.need(text.name, path)
        if statement.reads & {"globals", "eval", "exec"} or "sys.modules" in paths:
            self.need(text.name, EVERYTHING)
        for node in ast.walk(statement.node):
            if isinstance(node, _Import):
                self._run_imports(text, node)
                self._follow(text, node, [*paths, *(_bound(alias) for alias in node.names)])

    def _follow(self, text: ModuleText, node: _Import, paths: frozenset[str] | list[str]) -> None:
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

    def _is_own(self, module: str) -> bool:
        return bool(self.texts[module] if module in self.texts else self.find(module))

    def _text(self, module: str) -> ModuleText | None:
        if module not in self.texts:
            text = self.texts[module] = self.find(module)
            if text:
                self.statements[module] = _statements(text, self._is_own)
        return self.texts[module]


def _statements(text: ModuleText, is_own: Callable[[str], bool]) -> list[_Statement]:
    tree = text.parse()
    for scope in ast.walk(tree):
        if isinstance(scope, _Definition | ast.Module) and ast.get_docstring(scope) is not None:
            scope.body = scope.body[1:] or [ast.Pass()]
    nodes = [part for node in tree.body for part in _one_name_each(node)]
    nodes = [node for node in nodes if not isinstance(node, ast.Pass)]
    acting = _acting_names(nodes, lambda node: any(map(is_own, text.imported_by(node))))
    return [
        _Statement(each, frozenset(_defined(each)), _has_effects(each, acting)) for each in nodes
    ]


def _acting_names(nodes: list[ast.stmt], is_own: Callable[[_Import], bool]) -> set[str]:
    """Return names that may change the project's state if called, subclassed or decorating."""
    variables = {name for node in nodes if isinstance(node, _Assignment) for name in _defined(node)}
    own = {
        n for node in nodes if isinstance(node, _Import) and is_own(node) for n in _defined(node)
    }
    acting = variables | own
    definitions = [node for node in nodes if isinstance(node, _Definition)]
    acting |= {each.name for each in definitions if _changes(each, variables | own)}
    if "__subclasses__" in (getattr(n, "attr", "") for node in nodes for n in ast.walk(node)):
        acting |= {each.name for each in definitions if isinstance(each, ast.ClassDef)}
    calls = {each.name: _called(each) - variables for each in definitions}
    while callers := {name for name, called in calls.items() if called & acting} - acting:
        acting |= callers
    return acting


def _changes(definition: ast.AST, shared: set[str]) -> bool:
    for node in ast.walk(definition):
        is_store = isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(
            node.ctx, ast.Load
        )
        is_bare_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
        if isinstance(node, ast.Global) or ((is_store or is_bare_call) and _root(node) in shared):
            return True
    return "__init_subclass__" in (getattr(each, "name", "") for each in ast.walk(definition))


def _has_effects(node: ast.stmt, acting: set[str]) -> bool:
    if isinstance(node, _Definition):
        hooks = [*node.decorator_list, *getattr(node, "bases", ()), *getattr(node, "keywords", ())]
        return any(_root(each) in acting for each in hooks)
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        parts = (part for target in targets for part in ast.walk(target))
        is_store = any(isinstance(part, ast.Attribute | ast.Subscript) for part in parts)
        return is_store or bool(_called(node) & acting)
    return not isinstance(node, _Import)


def _called(node: ast.AST) -> set[str]:
    return {_root(each.func) for each in ast.walk(node) if isinstance(each, ast.Call)}


def _root(node: ast.AST) -> str:
    return next(_dotted_names(node), "").partition(".")[0]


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
    if isinstance(node, _Import):
        return {_bound(alias) for alias in node.names}
    if isinstance(node, _Assignment):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return {n.id for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)}
    return set()


def _bound(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _globals_read(source: str) -> frozenset[str]:
    tables, names = [symtable.symtable(source, "<source>", "exec")], set()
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
    """Yield each name in the code, with the attributes that follow it: `np.random.normal`."""
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.insert(0, node.attr)
        node = node.value
    if isinstance(node, ast.Name):
        yield ".".join([node.id, *attributes])
    for child in ast.iter_child_nodes(node):
        yield from _dotted_names(child)
