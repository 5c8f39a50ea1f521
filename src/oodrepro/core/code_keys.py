"""A key of the code behind a user's class, which no comment or unrelated definition changes."""

import ast
from collections.abc import Iterator
from copy import copy
from pathlib import Path

from oodrepro.core.addresses import failure, source_file
from oodrepro.core.storage import digest

_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_IMPORTS = ast.Import | ast.ImportFrom


def _statements(path: Path) -> Iterator[ast.stmt]:
    """What an import of the file runs, without docstrings, and one statement for each alias."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise failure(f"Cannot import {path}. Check its code", error) from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | _DEFINITIONS) and ast.get_docstring(node) is not None:
            del node.body[0]
    for statement in tree.body:
        if isinstance(statement, _IMPORTS):
            for alias in statement.names:
                single = copy(statement)
                single.names = [alias]
                yield single
        elif not (isinstance(statement, ast.If) and "__main__" in ast.dump(statement.test)):
            yield statement


def _defined(statement: ast.stmt) -> set[str]:
    """Empty if it may do more than give a name its value."""
    if isinstance(statement, _DEFINITIONS):
        return {statement.name}
    if isinstance(statement, _IMPORTS):
        return {(one.asname or one.name).partition(".")[0] for one in statement.names} - {"*"}
    targets = getattr(statement, "targets", [getattr(statement, "target", None)])
    names = {target.id for target in targets if isinstance(target, ast.Name)}
    return names if isinstance(statement, ast.Assign | ast.AnnAssign) else set()


def _neighbours(statement: ast.stmt, path: Path) -> Iterator[Path]:
    """The files beside `path` that a statement imports."""
    for node in (node for node in ast.walk(statement) if isinstance(node, _IMPORTS)):
        package = (getattr(node, "module", None) or "").split(".")
        for folder in (path.absolute().parents[max(getattr(node, "level", 0) - 1, 0)], Path()):
            modules = (package, *([*package, *one.name.split(".")] for one in node.names))
            stems = (folder.joinpath(*module) for module in modules if any(module))
            files = (file for stem in stems for file in (f"{stem}.py", stem / "__init__.py"))
            yield from filter(Path.is_file, map(Path, files))


def _used(path: Path, names: set[str] | None, seen: set[Path]) -> Iterator[str]:
    """The statements that these names lead to, or all, and the whole of each file they import."""
    seen.add(path.resolve())
    statements, used = list(_statements(path)), list[ast.stmt]()
    while True:
        nodes = (node for statement in used for node in ast.walk(statement))
        wanted = {node.id for node in nodes if isinstance(node, ast.Name)} | (names or set())
        reached = [s for s in statements if not (names and _defined(s)) or _defined(s) & wanted]
        if reached == used:
            break
        used = reached
    for statement in used:
        yield ast.unparse(statement)
        for neighbour in _neighbours(statement, path):
            if neighbour.resolve() not in seen:
                yield from _used(neighbour, None, seen)


def code_key(address: str) -> str:
    if not (path := source_file(address)) or path.suffix != ".py":
        return ""
    return digest(list(_used(path, {address.rpartition(":")[2]}, set())))
