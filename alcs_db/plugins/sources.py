"""The source text that some code depends on, in its own file and in the user's other modules. Nothing is imported."""

import ast
import sys
import sysconfig
from collections.abc import Collection, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

Names = frozenset[str] | None  # those that are wanted of a file; None for all of it

_IMPORTS = ast.Import | ast.ImportFrom
_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_INSTALLED = {"site-packages", "dist-packages"}


def is_users_own(path: Path) -> bool:
    """Whether a file is the user's own code, and not Python's, an installed package's or ours."""
    libraries = (Path(sysconfig.get_path("stdlib")), Path(__file__).parent.parent)
    return path.suffix == ".py" and _INSTALLED.isdisjoint(path.parts) and not any(map(path.is_relative_to, libraries))


def _names(node: ast.AST, context: type[ast.expr_context]) -> set[str]:
    return {name.id for name in ast.walk(node) if isinstance(name, ast.Name) and isinstance(name.ctx, context)}


def _bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _defined_by(node: ast.AST) -> set[str]:
    """The names that a statement gives a value, within an `if` or a `try` too."""
    if isinstance(node, _DEFINITIONS):
        return {node.name}
    if isinstance(node, ast.alias):
        return {_bound_name(node)}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    return set().union(*map(_defined_by, ast.iter_child_nodes(node)))


def _changed_by(node: ast.AST) -> set[str]:
    """The names whose values a statement alters, as `LIMITS["low"] = 1` and `LIMITS.update(low=1)` do."""
    if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
        return _names(node.value, ast.Load)
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and isinstance(node.value.func, ast.Attribute):
        return _names(node.value.func.value, ast.Load)
    return set() if isinstance(node, _DEFINITIONS) else set().union(*map(_changed_by, ast.iter_child_nodes(node)))


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__name__" in _names(statement.test, ast.Load)


def _only_imports(statement: ast.stmt) -> bool:
    """Whether a statement is an import, or an `if` or a `try` around imports."""
    inner = [node for node in ast.walk(statement) if isinstance(node, ast.stmt)]
    return all(isinstance(node, _IMPORTS | ast.If | ast.Try | ast.Pass | ast.Raise) for node in inner)


def _needed(statements: list[ast.stmt], names: Collection[str], is_own: bool) -> tuple[list[ast.stmt], set[str]]:
    """The statements that these names depend on, and every name that those use.

    Of a library, which holds a base class, only plain definitions and assignments count. Stored runs have that hash.
    """
    variables = set().union(*(_defined_by(statement) for statement in statements if not _only_imports(statement)))

    def affected_by(statement: ast.stmt) -> set[str]:
        if isinstance(statement, _DEFINITIONS) or (is_own and not _is_main_guard(statement)):
            return _defined_by(statement) | (_changed_by(statement) & variables)
        return _names(statement, ast.Store)

    effects = list(map(affected_by, statements))
    used = {*names, "*"}  # any name may come from an `import *`
    while True:
        needed = [statement for statement, affected in zip(statements, effects, strict=True) if affected & used]
        loaded = set().union(*(_names(statement, ast.Load) for statement in needed))
        if loaded <= used:
            return needed, used
        used |= loaded


def _without_suffix(module: str, level: int, importer: Path) -> Path | None:
    """Where a module lies: its file without `.py`, or its package's folder."""
    first, *rest = module.split(".")
    if level:
        return importer.parents[level - 1].joinpath(first, *rest) if level <= len(importer.parents) else None
    if first in sys.stdlib_module_names:
        return None
    with suppress(ImportError, ValueError):
        if (spec := find_spec(first)) and spec.submodule_search_locations:
            return Path(next(iter(spec.submodule_search_locations)), *rest)
        if spec and spec.origin:
            return Path(spec.origin).with_suffix("").joinpath(*rest)
    return None


def _own_file(module: str, level: int, importer: Path) -> Path | None:
    if not (stem := _without_suffix(module, level, importer)):
        return None
    candidates = (stem / "__init__.py", Path(f"{stem}.py"))
    return next((path for path in candidates if path.is_file() and is_users_own(path)), None)


def _imported(statement: ast.stmt, used: set[str] | None, importer: Path) -> Iterator[tuple[Path | None, Names]]:
    """The files that a statement imports, within a function too, and what is wanted of each."""
    for node in ast.walk(statement):
        if not isinstance(node, _IMPORTS):
            continue
        for alias in node.names:
            if used is not None and _bound_name(alias) not in used:
                continue
            if isinstance(node, ast.Import):
                parts = alias.name.split(".")
                for length in range(1, len(parts) + 1):  # `import a.b` binds the package a too
                    yield _own_file(".".join(parts[:length]), 0, importer), None
            else:
                wanted = None if alias.name == "*" else frozenset([alias.name])
                yield _own_file(node.module or "", node.level, importer), wanted
                yield _own_file(f"{node.module or ''}.{alias.name}", node.level, importer), None


def needed_source(path: Path, names: Names) -> list[tuple[Path, str]]:
    """Each file that these names of the file at `path` depend on, with the part of it that they use.

    That part has no comments, layout or imports. The file itself comes first, and is missing if it cannot be read.
    """
    wanted, texts = [(path, names)], []
    for file, names_in_file in wanted:  # The list grows as imports are found.
        try:
            statements = ast.parse(file.read_bytes()).body
        except (OSError, SyntaxError, ValueError):
            continue
        is_own = is_users_own(file)
        needed, used = (statements, None) if names_in_file is None else _needed(statements, names_in_file, is_own)
        texts.append((file, "\n".join(ast.unparse(node) for node in needed if not _only_imports(node))))
        for statement in needed if is_own else ():
            for other, other_names in _imported(statement, used, file):
                if other and (other, other_names) not in wanted:
                    wanted.append((other, other_names))
    return texts
