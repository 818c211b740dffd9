"""Sizes of batches, images, layers and datasets that the script names: in options, YAML and JSON, and in its code.

They are lowered along with the loaders, since scripts also size their labels, noise and layers by them.
"""

from __future__ import annotations

import argparse
import ast
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from ..patching import wrap
from ..sites import Sites
from .hooks import ImportHooks, Note, called_by_script

SMALLEST_SIDE, LARGEST_SIDE = 16, 2048
SIDES_KEPT = 20
LARGE_COUNT, LOWERED_COUNT = 4096, 1024
WIDE, NARROWING = 512, 4
MANY_LAYERS, FEW_LAYERS = 6, 3  # a first, a last, and one between
FEW_PASSES, FEW_TOKENS = 3, 256  # for one update; the passes are a first, a last, and one between
SHORT_CLIP, USUAL_HOP = 4096, 256  # samples of a sound
LARGEST_MULTIPLE = 10
MOST_SETTINGS = 400  # a larger table is data, such as a vocabulary

_BATCH = re.compile(
    r"batch_?(size|sz)|(^|_)(bs|bsz|mb_?size)$|^((train|val|test|eval)_)?batch$|^(episodes|tasks)_per_batch$", re.I
)
_PARTS_OF_A_BATCH = re.compile(
    r"^(grad(ient)?_)?accum(ulat(ion|e))?_?(steps?|count|iters?|every)?$|^(update_freq|iter_size|max_tokens)$", re.I
)
_SIDE = re.compile(r"(im(a?ge?)?|load|fine|patch|pic|crop)_?(size|height|width|[hw]$)", re.IGNORECASE)
_SHAPE = re.compile(r"(im(a?ge?)?|input|crop|patch|mask)_?(shape|size)(_[a-z]+)?$", re.IGNORECASE)
_SIDES_IN_A_TEXT = re.compile(r"\d{2,4}[,x] ?\d{2,4}")
# In code, these words mostly mean something else.
_SIDE_AS_A_SETTING = re.compile(r"^i?size$|input_?(size|width|[hw]$)|crop|height|resol|^scale$", re.IGNORECASE)
_LENGTH = re.compile(r"(seq(uence)?|tgt|mem|context)_?len(gth)?$|^(bptt|block_size|n_ctx)$", re.IGNORECASE)
_CLIP = re.compile(r"(segment|audio|wave?|sample)_?(size|len(gth)?)$|(batch_max|max_time)_steps$|^seq_?len$", re.I)
_WIDTH = re.compile(
    r"(hid(den)?|lstm|rnn|gru|enc(oder)?|dec(oder)?|ffn?|inner|feedforward)_?(size|dim|units|width)$"
    r"|^n(um)?_?hid(den)?$|^d_?(model|ff|inner|hid)|^dim_?(hid|feedforward)|^hidden$",
    re.IGNORECASE,
)
_LAYERS = re.compile(
    r"^(n|nb|num)_?(res(idual)?|enc(oder)?|dec(oder)?|hidden)?_?(block|layer)s?$|^(en|de)c(oder)?_layers$", re.I
)
_COUNT = re.compile(
    r"^(train(ing)?|val(id)?|test|eval|data(set)?|epoch|graph_?set)_?(size|samples|num)$|^samples?_?num$"
    r"|^n(um)?_?(train|val(id)?|test)?_?(samples|examples|instances)(_(train|val(id)?|test))?$"
    r"|^n(um)?_?(train|val(id)?|test)$"
    r"|^(learn(ing)?_starts?|start_(time)?steps|(init|random|exploration|seed)\w*_steps|update_after|\w*capacity)$"
    r"|^(replay|buffer|memory)_(start|init\w*)(_size)?$",
    re.IGNORECASE,
)


class NamedSizes:
    def __init__(self, cap: int | None, divisor: int, lowers_counts: bool, sites: Sites, note: Note) -> None:
        self.sides: list[int] = []
        self.uneven: dict[int, int] = {}
        self.narrows = self.has_wide_layers = False
        self.is_shallow = self.has_many_layers = False
        self.shortens_clips = self.has_long_clips = False
        self.has_large_counts, self._lowers_counts = False, lowers_counts
        self._cap, self._divisor, self._sites, self._note = cap, divisor, sites, note
        self._batches: list[tuple[bool, int]] = []
        self._is_parsing = False
        self._asked: set[int] = set()  # batch sizes of the cap or more

    @property
    def batch(self) -> int:
        """A setting's, if there is one: a number in the code may be a default that is never used."""
        return max(self._batches, default=(False, 0))[1]

    @property
    def batch_share(self) -> float:
        """What the cap has left of the training batch. That is taken to be the smallest: evaluation affords more."""
        return self._cap / min(self._asked) if self._cap and self._asked else 1

    def install(self, hooks: ImportHooks) -> None:
        wrap(argparse.ArgumentParser, "parse_known_args", self._parse)
        hooks.when_imported("click", lambda click: wrap(click.Command, "parse_args", self._parse_with_click))
        wrap(json, "load", self._read)
        for name in ("load", "safe_load", "full_load", "unsafe_load"):
            hooks.when_imported("yaml", lambda yaml, name=name: wrap(yaml, name, self._read))  # type: ignore[misc]

    def capped(self, size: int) -> int:
        if self._cap is None or size <= self._cap or size in self.uneven.values():  # a loader is given a lowered one
            return size
        lowered = min(size, self.uneven.get(size, self._cap))
        self._note(f"batch:{size}", f"The batch size was lowered from {size} to {lowered}.")
        self._asked.add(size)
        return lowered

    def setting_behind(self, size: int) -> int | None:
        """For a multiple of a setting, as when unlabelled batches are seven times the labelled ones."""
        settings = (each for is_setting, each in self._batches if is_setting and each > 1)
        return max((each for each in settings if size % each == 0 and size <= LARGEST_MULTIPLE * each), default=None)

    def _lowered(self, name: str, value: Any, is_setting: bool) -> Any:
        if type(value) is list and _SHAPE.search(name) and len(value) <= 3:
            value[:] = [self._side(name, each) for each in value]
        if type(value) is str and _SHAPE.search(name) and _SIDES_IN_A_TEXT.fullmatch(value):
            return re.sub(r"\d+", lambda side: str(self._side(name, int(side[0]))), value)
        if type(value) in (int, str) and str(value).isdecimal() and is_setting and _PARTS_OF_A_BATCH.search(name):
            return self._parts(name, value)
        if type(value) is not int:
            return value
        if value >= LARGE_COUNT and _COUNT.search(name):
            return self._count(name, value)
        if value >= 2 * SHORT_CLIP and _CLIP.search(name):
            return self._clip(name, value)
        if value >= WIDE and value % NARROWING == 0 and _WIDTH.search(name):
            return self._width(name, value)
        if (fewer := _fewer_layers(name, value)) < value:
            return self._depth(name, value, fewer)
        if _BATCH.search(name):
            self._asked |= {value} & {self._cap or 0}
            self._batches.append((is_setting, self.capped(value)))
            return self.capped(value)
        is_side = _SIDE.search(name) or (is_setting and (_SIDE_AS_A_SETTING.search(name) or _LENGTH.search(name)))
        return self._side(name, value) if is_side else value

    def _parts(self, name: str, value: int | str) -> int | str:
        most = FEW_TOKENS if "tokens" in name.lower() else FEW_PASSES
        if self._cap is None or int(value) <= most:
            return value
        self._note(f"parts:{name}={value}", f"`{name}` was lowered from {value} to {most}.")
        return type(value)(most)

    def _count(self, name: str, value: int) -> int:
        if not self._lowers_counts:
            self.has_large_counts = True
            return value
        self._note(f"fewer:{name}={value}", f"`{name}` was lowered from {value} to {LOWERED_COUNT}.")
        return LOWERED_COUNT

    def _width(self, name: str, value: int) -> int:
        if not self.narrows:
            self.has_wide_layers = True
            return value
        self._note(f"narrow:{name}={value}", f"`{name}` was lowered from {value} to {value // NARROWING}.")
        return value // NARROWING

    def _clip(self, name: str, value: int) -> int:
        if not self.shortens_clips:
            self.has_long_clips = True
            return value
        # It must stay a whole number of hops.
        short = SHORT_CLIP if value % USUAL_HOP == 0 else value // (4 if value >= 3 * SHORT_CLIP else 2)
        self._note(f"clips:{name}={value}", f"`{name}` was lowered from {value} to {short}.")
        return short

    def _depth(self, name: str, value: int, fewer: int) -> int:
        if not self.is_shallow:
            self.has_many_layers = True
            return value
        self._note(f"shallow:{name}={value}", f"`{name}` was lowered from {value} to {fewer}.")
        return fewer

    def _side(self, name: str, value: Any) -> Any:
        if type(value) is not int or not SMALLEST_SIDE <= value <= LARGEST_SIDE:
            return value
        if self._divisor > 1 and value // self._divisor >= SMALLEST_SIDE:
            self._note(f"resize:{name}={value}", f"`{name}` was lowered from {value} to {value // self._divisor}.")
            value //= self._divisor
        self.sides += [value] * (len(self.sides) < SIDES_KEPT)
        return value

    def _lower_within(self, settings: object, depth: int = 4) -> None:
        if not isinstance(settings, dict) or not depth or len(settings) > MOST_SETTINGS:
            return
        for name, value in list(settings.items()):
            settings[name] = self._lowered(str(name), value, is_setting=True)
            self._lower_within(value, depth - 1)

    def _parse(self, parse: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        is_outermost = not self._is_parsing  # a subcommand has a parser of its own
        self._is_parsing = True
        try:
            options, rest = parse(*args, **kwargs)
        finally:
            self._is_parsing = not is_outermost
        if is_outermost:
            self._lower_within(getattr(options, "__dict__", None), 1)
        return options, rest

    def _parse_with_click(self, parse: Callable[..., Any], command: object, context: Any, /, *args: Any) -> Any:
        rest = parse(command, context, *args)
        self._lower_within(context.params, 1)
        return rest

    def _read(self, read: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        settings = read(*args, **kwargs)
        if called_by_script(self._sites):
            self._lower_within(settings)
        return settings

    def lower_constants(self, tree: ast.Module, _path: str) -> None:
        for name, node in _named_values(tree):
            if isinstance(node, ast.Constant) and type(node.value) is int:  # a text is lowered as an option's value
                node.value = self._lowered(name, node.value, False)
            elif isinstance(node, ast.Dict) and _BATCH.search(name):  # one for each phase
                for size in (each for each in node.values if isinstance(each, ast.Constant)):
                    size.value = self._lowered(name, size.value, False)
            elif isinstance(node, ast.Tuple | ast.List) and _SHAPE.search(name) and len(node.elts) <= 3:
                for side in (each for each in node.elts if isinstance(each, ast.Constant)):
                    side.value = self._side(name, side.value)


def _fewer_layers(name: str, count: int) -> int:
    """The depth of a residual network has to be 6n + 4, or 6n + 2 and 9n + 2."""
    if name.lower() in ("depth", "layers") and count >= 16:
        return {4: 10, 2: 20}.get(count % 6, count)
    return FEW_LAYERS if count >= MANY_LAYERS and _LAYERS.search(name) else count


def _named_values(tree: ast.AST) -> Iterator[tuple[str, ast.expr | None]]:
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                yield getattr(target, "id", None) or getattr(target, "attr", ""), node.value
            case ast.keyword(arg=str(name)):
                yield name, node.value
            case ast.arguments():
                yield from zip((each.arg for each in node.args[::-1]), node.defaults[::-1], strict=False)
            case ast.Dict():
                keys = (str(key.value) if isinstance(key, ast.Constant) else "" for key in node.keys)
                yield from zip(keys, node.values, strict=True)
