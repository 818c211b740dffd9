"""A step that moves below a backward pass is overtaken by all that stood between them, whether or not a run saw it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass

import libcst as cst
import libcst.matchers as m

from rewriter.dataflow import flow
from rewriter.document import Spot, spot_at
from rewriter.jumps import jumps_out_of
from rewriter.sources import Sources
from rewriter.spans import Stack, parting_depth
from rewriter.syntax import method_name

_SAVES = re.compile(r"\bstate_dict\(|\btorch\.save\(")
_WORKS_ON_GRADIENTS = re.compile(r"clip_grad|zero_grad|\.grad\b")
_REPEATED = (cst.For, cst.While, cst.FunctionDef)
_SCALED_STEP = re.compile(r"([\w.]+)\.step\(\w")
_NAME = re.compile(r"[A-Za-z_]\w*")
_USED_NAME = re.compile(r"\b[A-Za-z_]\w*\b(?!\(|\.(?:train|eval)\()")  # a forward pass may read either weights


@dataclass(frozen=True)
class Order:
    """A step and a backward pass, in one version of the project."""

    sources: Sources
    step: Stack
    needed: Stack

    @property
    def steps_first(self) -> bool:
        depth = parting_depth(self.step, self.needed)
        return depth >= 0 and self.step[depth] < self.needed[depth]

    def frames(self, stack: Stack) -> list[Spot]:
        """From the one in which the two part."""
        spans = stack[max(parting_depth(self.step, self.needed), 0) :]
        return [spot for span in spans if (spot := spot_at(self.sources, span))]


@dataclass(frozen=True)
class Spelling:
    """Words by which the code refers to the stepped optimizer and its weights, and to the others."""

    own: Set[str]
    others: Set[str]


def objections(old: Order, new: Order, spelling: Spelling, lines_run: Mapping[str, Set[int]]) -> Iterator[str]:
    """What the step, where it now stands, may do otherwise than the runs showed. `lines_run` are those of `old`."""
    if not old.steps_first or new.steps_first:
        return
    was_after, is_after = (
        Counter(_code(each) for frame in order.frames(order.step) for each in frame.following()) for order in (old, new)
    )
    guards = {spot.document.code(test) for spot, test in _guards(old)}
    tested = {name for spot, test in _guards(new) if spot.document.code(test) in guards for name in _reads(test)}
    steps = old.frames(old.step)
    scaler = _SCALED_STEP.search(steps[-1].document.code(steps[-1].statement)) if steps else None
    holders = _holders(steps, spelling.own)
    for spot in _between(old):
        if is_after[_code(spot)] >= max(was_after[_code(spot)], 1):
            continue
        where = f"{spot.span.path}:{spot.span.line}"
        if any(isinstance(jump, cst.Continue | cst.Return) for jump in jumps_out_of(spot.node)):
            yield f"{where} can skip the step"
        elif changed := tested & flow(spot.statement).writes:
            yield f"{where} changes `{min(changed)}`, which decides whether the step is taken"
        for part in (part for each in (spot, *_helpers(spot)) for part in _parts(each, lines_run)):
            code, was_run = _code(part), _was_run(part, lines_run)
            words = set(_USED_NAME.findall(code))
            is_ours, is_anyones = not words.isdisjoint(spelling.own), words.isdisjoint(spelling.others)
            is_ours |= not was_run and not holders.isdisjoint(_NAME.findall(code))
            if scaler and f"{scaler[1]}.update(" in code:  # no run shows that while the scaler is off
                yield f"{where} would update the gradient scaler before it"
            elif _SAVES.search(code) and (is_ours or is_anyones):
                yield f"{where} would save the weights from before the step"
            elif not was_run and (is_ours or (is_anyones and _WORKS_ON_GRADIENTS.search(code))):
                yield f"{where} has code for the same weights that no run reached, and it would come before the step"


def _holders(frames: list[Spot], own: Set[str]) -> set[str]:
    """Variables that are set up from the weights or their optimizer: a list of them, a schedule, a clipper."""
    found = set()
    for frame in frames:
        document = frame.document
        repeated = next((each for each in document.ancestry(frame.node) if isinstance(each, _REPEATED)), frame.node)
        for node in (x for x in document.nodes if isinstance(x, cst.Assign) and not document.contains(repeated, x)):
            if not own.isdisjoint(_USED_NAME.findall(document.code(node.value))):
                found |= {document.code(each.target).rpartition(".")[2] for each in node.targets}
    return found


def _between(order: Order) -> list[Spot]:
    steps, passes = order.frames(order.step), order.frames(order.needed)
    if not steps or not passes:
        return []
    start, end = steps[0].span, passes[0].span
    beside = (*steps[0].following(), *passes[0].preceding())
    found = [each for each in beside if start < each.span and each.span[3:] <= end[1:3]]
    found += [each for frame in steps[1:] for each in frame.following() if not _only_returns(each)]
    return list(dict.fromkeys([*found, *(each for frame in passes[1:] for each in frame.preceding())]))


def _only_returns(spot: Spot) -> bool:
    return m.matches(spot.node, m.SimpleStatementLine([m.Return()]))


def _guards(order: Order) -> Iterator[tuple[Spot, cst.BaseExpression]]:
    """The conditions that the step stands under, and the backward pass does not."""
    passes = order.frames(order.needed)
    for frame in order.frames(order.step):
        for each in frame.document.ancestry(frame.node):
            if isinstance(each, cst.If) and not any(frame.document.contains(each, spot.node) for spot in passes):
                yield frame, each.test


def _reads(test: cst.BaseExpression) -> frozenset[str]:
    return flow(cst.SimpleStatementLine([cst.Expr(test)])).reads


def _helpers(spot: Spot, depth: int = 3) -> Iterator[Spot]:
    """The statements of the functions in its file that it calls, and of those that they call."""
    called = {method_name(call) for call in m.findall(spot.node, m.Call())}
    for node in spot.document.nodes:
        if isinstance(node, cst.FunctionDef) and node.name.value in called and isinstance(node.body, cst.IndentedBlock):
            for each in map(spot.at, node.body.body):
                yield each
                yield from _helpers(each, depth - 1) if depth > 1 else ()


def _parts(spot: Spot, lines_run: Mapping[str, Set[int]]) -> Iterator[Spot]:
    """Its single lines that ran, and the largest statements in it that did not."""
    inner = [each for each in spot.document.statements_in(spot.scope) if _holder(spot.at(each)) is spot.node]
    if inner and _was_run(spot, lines_run):
        yield from (part for each in inner for part in _parts(spot.at(each), lines_run))
    else:
        yield spot


def _holder(spot: Spot) -> cst.CSTNode | None:
    return next(iter(spot.document.statements_around(spot.node)[1:]), None)


def _was_run(spot: Spot, lines_run: Mapping[str, Set[int]]) -> bool:
    """Lines say nothing about the second half of `if a: b`."""
    is_one_line = m.matches(spot.node, m.If(body=m.SimpleStatementSuite()))
    return not is_one_line and spot.span.line in lines_run.get(spot.span.path, ())


def _code(spot: Spot) -> str:
    """Without comments and layout."""
    return " ".join(re.sub(r"#.*", "", spot.document.code(spot.node)).split())
