"""Numba frees an array after its last use by name, even if a pointer into it lives on."""

import ast
from pathlib import Path

import adjudge_models


def names(node):
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def dangling(function):
    """Arrays that it allocates and points into outside a loop, but does not use at its end."""
    allocated, pointed = set(), set()
    for statement in function.body:
        if isinstance(statement, ast.Assign) and names(statement.value) & {"np", "at"} == {"np"}:
            allocated |= names(statement.targets[0])
        if not isinstance(statement, ast.For | ast.While):
            calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
            for call in (call for call in calls if ast.unparse(call.func) == "at"):
                pointed |= names(call.args[0])
    return (allocated & pointed) - names(function.body[-1])


def test_no_kernel_writes_through_a_pointer_to_a_freed_array():
    faulty = "def f(n):\n a = np.empty(n)\n p = at(a, 0)\n p[0] = 1"
    assert dangling(ast.parse(faulty).body[0]) == {"a"}
    for file in Path(adjudge_models.__file__).with_name("numerics").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.FunctionDef):
                assert not dangling(node), f"{file.name}: {node.name}"
