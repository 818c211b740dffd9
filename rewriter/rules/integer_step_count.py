"""`state['step'] = 0` in an optimizer that leaves its `step` to torch."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import is_constant
from rewriter.rules._edits import written_as
from rewriter.rules._evidence import RAISED, errors_raised

_ERROR = "`state_steps` argument must contain a list of singleton tensors"


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if not any(_ERROR in error for error in errors_raised(context)):
        return
    for statement in file.nodes(ast.Assign):
        targets, values = (getattr(each, "elts", [each]) for each in (statement.targets[0], statement.value))
        for target, value in zip(targets, values, strict=False):
            match target, value:
                case ast.Subscript(slice=key), ast.Constant(int(count)) if is_constant(key, "step"):
                    if _is_in_an_optimizer_without_its_own_step(file, statement):
                        edit = written_as(value, f"<torch.tensor>({float(count)})")
                        yield Hit(statement, "An optimizer now counts its steps in a tensor.", "Start it as one.", edit)


def _is_in_an_optimizer_without_its_own_step(file: SourceFile, node: ast.AST) -> bool:
    for kind in (each for each in file.ancestors(node) if isinstance(each, ast.ClassDef)):
        is_an_optimizer = any((file.resolve(base) or "").startswith("torch.optim.") for base in kind.bases)
        own = (each for each in kind.body if isinstance(each, ast.FunctionDef) and each.name == "step")
        return is_an_optimizer and all("super(" in file.code(each) for each in own)
    return False


def examples() -> Iterator[Example]:
    code = """
        class SharedAdam(torch.optim.Adam):
            def __init__(self, params):
                super().__init__(params, lr=0.1)
                for p in self.param_groups[0]['params']:
                    self.state[p]['step'] = {}
                    self.state[p]['exp_avg'] = torch.zeros(1).share_memory_()
                    self.state[p]['exp_avg_sq'] = torch.zeros(1).share_memory_()
        weight = torch.ones(1, requires_grad=True)
        optimizer = SharedAdam([weight])
        weight.sum().backward()
        optimizer.step()
    """
    yield fixed(code.format(0), code.format("torch.tensor(0.0)"), facts={RAISED: {"optimizer.step()": _ERROR}})
    yield left_alone("progress['step'] = 0\noptimizer.step()", facts={RAISED: {"optimizer.step()": _ERROR}})


RULE = Rule(
    id="integer-step-count",
    summary="`state['step'] = 0` in a subclass of one of torch's optimizers",
    why="Optimizers that are shared between processes fill in their state beforehand. The count was a number.",
    changed_in="torch 1.12",
    effect="error",
    fix="needs-fact",
    screen=("'step'", '"step"'),
    find=find,
    examples=examples,
)
