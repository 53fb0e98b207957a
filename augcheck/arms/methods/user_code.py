"""Import a user's function, and tell when its code has changed."""

import ast
import importlib
import importlib.util
import inspect
import sys
import sysconfig
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from augcheck.errors import UserError, brief, require
from augcheck.io import store

_imported: dict[str, str] = {}  # the content that each of the user's modules had when this process imported it


def find(name: str) -> Callable[..., Any]:
    """The function that `module:function` names, as its files now define it."""
    module, _, attribute = name.rpartition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    importlib.invalidate_caches()
    contents = _contents(module)
    if any(_imported.get(own, content) != content for own, content in contents.items()):
        for own in contents.keys() - {"__main__"}:  # edited while a notebook was running
            sys.modules.pop(own, None)
    # Python would trust its bytecode after an edit that kept the file's size and second.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        found = getattr(importlib.import_module(module), attribute)
    except (Exception, SystemExit) as error:
        raise UserError(f"Could not import {name} ({brief(error)}). Run from the folder of {module}.py.") from error
    finally:
        sys.dont_write_bytecode = before
    _imported.update(contents)
    require(callable(found), f"{name} is not a function.")
    return found


def fingerprint(name: str) -> str:
    """A value that changes with the function's file, and with any file of the user's that it imports."""
    found, module = find(name), name.rpartition(":")[0]
    if contents := _contents(module):
        return store.fingerprint(contents)
    try:
        return store.fingerprint(inspect.getsource(found))  # defined in a notebook
    except (OSError, TypeError) as error:
        raise UserError(f"{name} has no source, so edits to it would go unnoticed. Put it in a .py file.") from error


def _contents(module: str) -> dict[str, str]:
    """A fingerprint of the module, and of each module that it imports, directly or not, except libraries."""
    contents: dict[str, str] = {}
    package, todo, seen = module.partition(".")[0], [module], set()
    while todo:
        name = todo.pop()
        if not name or name in seen:
            continue
        seen.add(name)
        spec = _locate(name)
        if spec is None or not spec.has_location or not spec.origin or not Path(spec.origin).is_file():
            continue
        file = Path(spec.origin)
        if name.partition(".")[0] == package or not _is_library(name, file):
            contents[name] = store.fingerprint(file.read_bytes().hex())
            todo += [name.rpartition(".")[0], *_imports(file, spec.parent or "")]
    return contents


def _locate(name: str) -> ModuleSpec | None:
    """Where a module is, without running it or the packages above it."""
    parent = name.rpartition(".")[0]
    if parent:
        above = _locate(parent)
        folders = list(above.submodule_search_locations or []) if above else []
        # By its last part alone: under its full name, a folder without __init__.py needs its parent imported.
        spec = PathFinder.find_spec(name.rpartition(".")[2], folders)
        if spec is not None:
            spec.name = name
            if spec.submodule_search_locations is not None:  # or it would be worked out again from sys.path
                spec.submodule_search_locations = list(spec.submodule_search_locations)
        return spec
    try:
        return importlib.util.find_spec(name)
    except ValueError:  # the running script or notebook has no spec
        file = getattr(sys.modules.get(name), "__file__", None)
        return importlib.util.spec_from_file_location(name, file) if file else None


def _is_library(name: str, file: Path) -> bool:
    installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return installed or name.partition(".")[0] == "augcheck" or file.is_relative_to(sysconfig.get_path("stdlib"))


def _imports(file: Path, package: str) -> Iterator[str]:
    """The names that the file's import statements may refer to, including those inside functions."""
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError, ValueError:  # a compiled module, or a mistake that importing it will report
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            try:
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            except ImportError:
                continue
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
