"""Names for a file's loops that outlast an edit."""

from __future__ import annotations

import ast
from collections import Counter

from rewriter.sources import Sources
from worker.engine.era import files_of
from worker.stand_ins import StandIns


def named_loops(tree: ast.AST) -> dict[ast.For | ast.While, str]:
    """Such as `main: for epoch, 2`, for the second such loop of that function."""
    found = []
    pending: list[tuple[ast.AST, str]] = [(tree, "")]
    while pending:
        node, function = pending.pop()
        if isinstance(node, ast.For | ast.While):
            found.append(
                (node, f"{function}: " + (f"for {ast.unparse(node.target)}" if isinstance(node, ast.For) else "while"))
            )
        inner = node.name if isinstance(node, ast.FunctionDef) else function
        pending += ((child, inner) for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))
    names, seen = {}, Counter[str]()
    for loop, name in sorted(found, key=lambda each: each[0].lineno):
        seen[name] += 1
        names[loop] = f"{name[:200]}, {seen[name]}"
    return names


def placed(stand_ins: StandIns, sources: Sources) -> StandIns:
    """With the lines at which its short loops stand in this version of the project."""
    wanted = set(stand_ins.short_loops)
    if not wanted:
        return stand_ins
    files = files_of(sources, sorted({path for path, _ in wanted}))
    loops = ((file.path, name, loop) for file in files for loop, name in named_loops(file.tree).items())
    return stand_ins.changed(
        short_lines=tuple((path, loop.lineno) for path, name, loop in loops if (path, name) in wanted)
    )
