"""A call that is handed named values, one of which reads a key that its dictionary lacks: leave that value out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import libcst as cst
import libcst.matchers as m

from rewriter.document import spot_at
from rewriter.draft import Draft, Proposal
from rewriter.sources import Sources
from rewriter.spans import Span
from rewriter.syntax import is_bare_call

_LOOK_UP = m.Subscript(m.Name(), [m.SubscriptElement(m.Index(m.SimpleString()))])
_NAMED_VALUE = m.Arg(keyword=m.Name()) | m.DictElement(key=m.SimpleString())


class Dropping(NamedTuple):
    proposal: Proposal
    statement: Span
    holder: str  # the dictionary's name
    names: set[str]  # the keys that it lacks, and the names of the values that go


def propose(sources: Sources, failed: Span, keys: Mapping[str, Sequence[str]]) -> Dropping | None:
    """`keys` has those of each dictionary in the frame that failed."""
    spot = spot_at(sources, failed)
    if spot is None or not m.matches(spot.node, _LOOK_UP):
        return None
    document, holder = spot.document, _parts(spot.node)[0]
    entry = next((node for node in document.ancestry(spot.node) if m.matches(node, _NAMED_VALUE)), None)
    if entry is None or not is_bare_call(spot.statement) or not keys.get(holder):
        return None

    def lacking(value: cst.CSTNode) -> set[str]:
        looked_up = map(_parts, m.findall(value, _LOOK_UP))
        return {key for name, key in looked_up if name == holder and key not in keys[holder]}

    group: Any = document.parent(entry)
    field = "args" if isinstance(group, cst.Call) else "elements"
    members = getattr(group, field)
    dead = {at for at, each in enumerate(members) if m.matches(each, _NAMED_VALUE) and lacking(each)}
    if not dead or len(dead) == len(members):
        return None
    missing = sorted(key for at in dead for key in lacking(members[at]))

    def without(node: Any) -> Any:
        old = getattr(node, field)
        kept = [each for at, each in enumerate(old) if at not in dead]
        closing = {"whitespace_after_arg": old[-1].whitespace_after_arg} if field == "args" else {}
        return node.with_changes(**{field: [*kept[:-1], kept[-1].with_changes(comma=old[-1].comma, **closing)]})

    why = f"`{holder}` has no {' or '.join(map(repr, missing))}, so this logging call stops the script on any torch."
    draft = Draft().change(spot.at(group), without)
    proposal = draft.propose("drop-log-entries", spot, f"{why} It now logs the other values.")
    return Dropping(
        proposal, document.span(spot.statement), holder, {*missing, *(_name_of(members[at]) for at in dead)}
    )


def _parts(look_up: Any) -> tuple[str, str]:
    return look_up.value.value, look_up.slice[0].slice.value.evaluated_value


def _name_of(entry: Any) -> str:
    return str(entry.keyword.value if m.matches(entry, m.Arg()) else entry.key.evaluated_value)
