"""Imports point one way, as docs/extending.md lists them."""

import ast
from graphlib import TopologicalSorter

from helpers import ROOT

LAYERS = [
    ["terminal"],
    ["io"],
    ["data", "nn"],
    ["arms"],
    ["evaluation"],
    ["learners"],
    ["strength", "serving"],
    ["runs"],
    ["report"],
    ["study"],
    ["api", "__main__", "resources"],
]
HEIGHT = {name: height for height, names in enumerate(LAYERS, 1) for name in names}  # shared ground is at 0
FILES = {".".join(file.relative_to(ROOT).with_suffix("").parts): file for file in ROOT.glob("augcheck/**/*.py")}


def imports(module):
    names = set()
    for node in ast.walk(ast.parse(FILES[module].read_bytes())):
        if isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
    assert not [name for name in names if name.startswith("run_")], f"{module} imports a script"
    return names & FILES.keys()


def test_imports_point_down_and_form_no_cycle():
    graph = {module: imports(module) for module in FILES}
    crossings = {(module.split(".")[1], other.split(".")[1]) for module in graph for other in graph[module]}
    assert ("study", "report") in crossings
    assert [(a, b) for a, b in crossings if a != b and HEIGHT.get(b, 0) >= max(HEIGHT.get(a, 0), 1)] == []
    TopologicalSorter(graph).prepare()  # raises on a cycle
