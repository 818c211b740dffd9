"""What one run showed. It comes from the sandbox, so it is validated before anything reads it.

A *site* is an index into `stacks`. A *learner* is an optimizer, or one tensor that is updated by hand.
"""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Base64Bytes, BaseModel, Field, ValidationInfo

from rewriter.faults import Layer
from rewriter.spans import Span, Stack


def _known_site(site: int, info: ValidationInfo) -> int:
    if info.context and not 0 <= site < info.context["sites"]:
        raise ValueError("no such site")
    return site


def _whole_floats(data: bytes) -> bytes:
    if len(data) % 4:
        raise ValueError("not an array of floats")
    return data


Site = Annotated[int, AfterValidator(_known_site)]
Text = Annotated[str, Field(max_length=4000)]
Sketch = Annotated[Base64Bytes, AfterValidator(_whole_floats)]
EndingKind = Literal[
    "finished", "exit", "budget", "strayed", "not_finite", "error", "exit_error", "keyboard", "timeout",
    "disk", "memory", "processes", "output", "crashed", "paused",
]  # fmt: skip

# Only torch's own allocator raises OutOfMemoryError. CUDA's libraries allocate too.
_NO_MEMORY = re.compile(r"can't allocate memory|CUDA error: out of memory|CU(BLAS|DNN)_STATUS_\w*ALLOC\w*_FAILED")
_OUT_OF_RANGE = re.compile(r"out of (bounds|range)|between 0 and 1|Class values|probability|multinomial|invalid index")
_OF_AN_INTERFACE = re.compile(
    r"ImportError|AttributeError: (module|type object) |TypeError: .* unexpected keyword"
    r"|\w+: .*(deprecated|(is|was) removed)"
)


class Ending(BaseModel):
    kind: EndingKind
    site: Site = 0
    error: Text = ""
    message: Text = ""
    traceback: Text = ""
    pause: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0  # at the time limit: seconds since it last trained
    refusal: bool = False  # torch refused a write that a lenient run can carry out
    keys: dict[Text, list[Text]] = {}  # after a KeyError: those of each dictionary in its frame
    operands: Annotated[dict[Text, Text], Field(max_length=20)] = {}  # what each variable on the failing line is
    unimportable: Text = ""  # the package, or `module:member`, that an import of the script's could not find

    @property
    def by_itself(self) -> bool:
        return self.kind in ("finished", "exit")

    @property
    def well(self) -> bool:
        return self.by_itself or self.kind == "budget"

    @property
    def is_a_kernels_assertion(self) -> bool:
        return self.kind == "error" and "device-side assert" in self.message

    @property
    def is_about_a_value_out_of_range(self) -> bool:
        """What CUDA's kernels assert."""
        return self.kind == "error" and bool(_OUT_OF_RANGE.search(self.message))

    @property
    def is_about_an_interface(self) -> bool:
        """A library lacks a name or an argument, so no other data would mend it."""
        return bool(_OF_AN_INTERFACE.match(f"{self.error}: {self.message}")) and "torch.Size" not in self.message


class Caught(BaseModel):
    """An error that the script caught during training, and went on."""

    site: Site
    error: Text
    message: Text
    refusal: bool
    count: int
    entries: int  # of the `try` block
    follows_a_pass: bool  # the block had run a backward pass by then


class Learner(BaseModel):
    label: Text
    parameters: list[Text]
    descends: bool  # false for clipping, averaging and other writes that consume no gradient


class Update(BaseModel):
    learner: Text
    site: Site
    clock: int
    gradients: list[Sketch | None]  # for a write by hand, the change that it made
    locked: bool  # the reference's values were put in its place afterwards
    settings: dict[str, float] = {}
    weight_norm: float = 0
    averaged: int = 0  # how many of its gradients DDP had averaged over the ranks
    clipped: int = 0  # how many of its gradients had been through clipping
    scheduled: int = 0  # how often a schedule of its optimizer has stepped
    links: int | None = None  # pairs of a term of its losses and a weight which that term reaches
    draws: tuple[int, int] = (0, 0)  # pinned draws behind its losses: all, and those that no earlier update had
    repeated_draws: int = 0  # pinned ones so far, from a seed that an earlier update had used
    reads: dict[str, int] = {}  # how many updates each frozen learner had behind it when its weights were read
    change: Sketch | None = None  # what a frozen optimizer would have done to the weights
    slope: float | None = None  # the cosine of the gradient and the weights' whole way so far
    generators: int | None = None  # a digest of Python's and NumPy's
    torch_generator: int | None = None


class Writer(BaseModel):
    site: Site
    operation: Text = ""
    module: Site | None = None  # where the module with inplace=True was built, or the DDP wrapper
    other_buffers: bool = False  # that wrapper broadcasts more than running statistics

    @property
    def is_broadcast(self) -> bool:
        return self.operation == "broadcast"


class SavedHazard(BaseModel):
    cause: Literal["overwritten", "freed"]
    saved: Site
    writer: Writer | None
    needed: Site
    learners: list[Text]  # whose update the write was
    first_at: int
    silent: bool
    is_result: bool
    restored: bool
    stale: bool
    useful: bool  # the node leads to weights that this pass is for
    serves: list[Text] = []  # of a freed node: the learners of this pass whose weights it leads to
    is_a_trial: bool = False  # the write is undone after this pass, and no forward pass of its loss read it
    lost_parameter: Site | None = None  # where a Parameter behind the node was made that nothing registers or trains
    tensors: int  # how many were hit, the first time


class Refusal(BaseModel):
    written: Site
    target: Literal["weight", "leaf", "view", "split", "function", "out", "unclear", "inner", "input"]
    is_unread: bool = False  # it was made to a copy of a weight, and no loss read that
    origin: Site | None
    module: Site | None
    first_at: int


class Crossing(BaseModel):
    """Tensors made at `producer` before an update, and differentiated after it."""

    producer: Site
    consumers: list[Site]
    needed: Annotated[list[Site], Field(min_length=1)]
    learners: list[Text]
    old_sites: list[Site]
    first_at: int
    caught: tuple[Text, int] | None  # set if every such pass followed an exception caught from this line
    dead: list[Text]  # weights that a cut would leave without a gradient
    kills_term: bool  # a cut would leave a whole term of the loss without effect
    foreign: bool  # `learners` are not the ones that the pass is for, and the tensor misses their updates
    scalar: bool  # the old tensor is itself a term of the loss
    chained: bool  # each such tensor is made from the one before
    summed: bool = False  # it is one number, and is only added to
    beside_others: bool = False  # the loss has terms that do not go through it
    rebound: bool = False  # it is made after a pass, from one weight alone, that no variable holds any more
    relays: list[Site] = []  # other tensors, behind it, that also go from one pass to the next
    reused: bool  # one tensor serves several updates
    used_fresh: bool  # the consumer also reads it before any update
    new_data: bool
    served_fresh: bool  # it is part of a loss before any update
    mixed_ages: bool  # one pass reads such tensors from before different updates
    pooled: bool = False  # each is drawn once, at no fixed age, by an update that also learns through a fresh one
    anchor: bool  # the loss compares a fresh value with an old one that equals it at first, as PPO does
    stores_anchor: bool = False  # it is the buffer that holds that old value
    dispensable: bool = False  # the loss reads fresh ones too, and every weight and term would learn without them
    has_a_rival: bool = False  # so are others, but not all at once
    fresh_readers: list[Site] = []
    stores: list[Site] = []  # where values go into it, if it is a buffer


class PassSummary(BaseModel):
    owners: list[Text]  # the learners that consume its gradients
    detours: list[tuple[Site, Site]]  # producer and consumer of edges that lead to no owner
    inputs: Text | None  # the owners' weights, as the frame of the call can spell them
    inputs_of: dict[Text, Text] = {}  # the same for each of several owners
    passed_over: list[Text] = []  # optimizers whose weights it reaches, and that do not step by it
    probe_spills_into: list[Text] = []  # its owners, if the script first reads an input's or activation's gradient
    factors: dict[Text, list[tuple[Site, Site]]] = {}  # by owner: edges into its network, where it feeds no other
    labels: list[tuple[Site, Site]] = []  # edges by which an output whose graph is freed meets a new one in a term
    idle_terms: list[Site] = []  # whole terms of the loss that have a graph, and lead to no owner
    outdated: list[Site] = []  # nodes built from weights that were stepped before the pass
    readers: list[Site] = []


class Holder(BaseModel):
    depth: Annotated[int, Field(ge=0)]
    expression: Text
    shape: Text
    origins: list[Site]
    sizes: list[int]  # of the dimensions of its first tensor
    grows: bool  # a list that gets longer from pass to pass
    layer: Layer | None = None


class Fact(BaseModel):
    """Something that a legacy rule needs to know about the values at one site."""

    name: Text
    site: Site
    detail: Text = ""


class Miss(BaseModel):
    """A path that the script looked for in vain. `classes` is a listing by ImageFolder; `write` names the folder."""

    how: Literal["read", "check", "checkpoint", "list", "classes", "glob", "write"]
    path: Annotated[str, Field(min_length=1, max_length=950, pattern=r"^[^\x00]+$")]
    site: Site
    exists: bool = False  # as an empty folder
    is_public: bool = False  # its name is that of a public dataset's file, whose format the probe knows


class Handover(BaseModel):
    kind: Literal["checkpoint", "metric"]
    clock: int
    site: Site
    values: list[float]  # the norms of the tensors that were saved, or the metric


class Trace(BaseModel):
    ending: Ending
    caught: list[Caught] = []
    output: Text = ""
    stacks: list[tuple[Span, ...]] = [()]
    clock: int = 0
    losses: list[tuple[Site, float]] = []
    updates: list[Update] = []
    learners: dict[Text, Learner] = {}
    weights_finite: bool = True
    device: Text = "cpu"
    lines: dict[str, set[int]] = {}
    in_first_epoch: bool = False
    epoch: int = 0  # its length in batches, where a loader shows it
    shuffled_batches: list[int] = []  # the batch sizes of loaders that shuffle
    drawn_batches: list[int] = []  # and of the script's own picks at random, once there is a fault
    had_workers: bool = False
    seed_matters: bool = True  # false if the script seeds whatever it draws from
    seeds_given: Annotated[list[Text], Field(max_length=20)] = []  # the first few that it sets
    stand_ins: Annotated[dict[Text, Text], Field(max_length=100)] = {}  # those that it used, by `kind:name`
    misses: Annotated[list[Miss], Field(max_length=100)] = []
    readers: dict[Text, Site] = {}  # where made-up files were first opened, by their pattern
    last_readers: dict[Text, Site] = {}  # of the single files that were opened again
    logged: list[Site] = []  # where a logger's stand-in was called
    asked_for_cuda: bool = False
    batch: int = 0  # the training batch size, where a loader or an option shows it
    evaluates_first: bool = False  # it took many made-up batches before any backward pass
    has_huge_batch: bool = False  # it paused for that, before it was timed
    can_thin: bool = False  # it has wide convolutions
    has_wide_linears: bool = False
    linear_widths: list[int] = []  # of the inputs that linear layers took
    names_long_clips: bool = False  # and they were not shortened
    names_wide_layers: bool = False  # and they were not narrowed
    names_many_layers: bool = False  # and their count was not lowered
    has_large_counts: bool = False  # of samples or warm-up steps, and they were not lowered
    worker: str = ""  # what a process of the script's runs, if that may be where it trains
    launches: Annotated[list[str], Field(max_length=20)] = []  # the Python commands that it started
    side: int = 0  # the shorter one of the images that its loaders give
    sizes: list[Annotated[int, Field(gt=0, le=2048)]] = []  # options that may be the side of an image
    seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0
    pace: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0  # seconds an update

    hazards: list[SavedHazard] = []
    refusals: list[Refusal] = []
    constant_terms: list[Site] = []  # calls whose gradient has no graph, and is added into a loss
    passing_writes: list[Site] = []  # they change weights for a while, or put them back
    crossings: list[Crossing] = []
    passes: dict[Site, PassSummary] = {}
    holders: dict[Site, list[Holder]] = {}
    touches: dict[str, list[Site]] = {}
    retaining: dict[Site, bool] = {}  # passes that retain their graph, and whether another needed it
    leaks: list[tuple[Site, Text]] = []
    repeats: list[tuple[Site, Site, bool]] = []  # the second pass adds the first's loss again; is that all of it?
    opposed: list[tuple[Site, Site]] = []  # those of them where the second gives it the other sign
    untrained: list[Text] = []
    readings: list[float] = []
    handovers: list[Handover] = []
    states: dict[int, dict[str, float]] = {}  # at a few fixed updates: the size of each tensor that no optimizer holds
    registered: dict[str, bool] = {}  # those of them that are a module's own, and whether each ever held a graph
    growing: list[Text] = []  # those whose graph gets larger with each update
    twins: bool = False  # pinning made two tensors behind one loss equal
    facts: list[Fact] = []
    released: bool = False  # a pass needed a used graph that the tracer had let go
    rounding: float = 0  # the relative precision of the coarsest half-precision type that was saved
    blind: Text | None = None  # why the tracer may have missed something

    @classmethod
    def from_probe(cls, body: Any) -> Trace:
        stacks = body.get("stacks") if isinstance(body, dict) else None
        return cls.model_validate(body, context={"sites": len(stacks) if isinstance(stacks, list) else 0})

    @property
    def faulty(self) -> bool:
        return bool(self.hazards or self.refusals)

    @property
    def met_a_refusal(self) -> bool:
        return self.ending.refusal or any(each.refusal for each in self.caught)

    def add_lines_of(self, other: Trace) -> None:
        """Counts as reached what another trace of the same sources ran."""
        for path, lines in other.lines.items():
            self.lines.setdefault(path, set()).update(lines)

    @property
    def lowered_batches(self) -> list[int]:
        """The batch sizes that the script asked for and did not get, smallest first."""
        return sorted(int(key[6:]) for key in self.stand_ins if re.fullmatch(r"batch:\d{1,9}", key))

    @property
    def stand_in_kinds(self) -> set[str]:
        return {key.partition(":")[0] for key in self.stand_ins}

    @property
    def has_made_up_data(self) -> bool:
        return not self.stand_in_kinds.isdisjoint(("data", "dataset"))

    @property
    def named_side(self) -> int:
        """The largest of `sizes` that is cheap to make images of."""
        return max((each for each in self.sizes if each <= 1024), default=0)

    @property
    def out_of_memory(self) -> bool:
        ending = self.ending
        return ending.error in ("OutOfMemoryError", "MemoryError") or bool(_NO_MEMORY.search(ending.message))

    @property
    def stale(self) -> bool:
        """Whether a crossing causes a hazard. One that does not is only worth a note."""
        foreign = {site for crossing in self.crossings if crossing.foreign for site in crossing.needed}
        return any(hazard.stale or hazard.needed in foreign for hazard in self.hazards)

    def stack(self, site: int | None) -> Stack:
        return self.stacks[site or 0]

    def innermost(self, site: int | None) -> Stack:
        """The site's last frame in the project: one span, or none."""
        return self.stack(site)[-1:]

    @property
    def ended_at(self) -> Stack:
        return self.innermost(self.ending.site)

    def where(self, site: int | None) -> str:
        stack = self.stack(site)
        return f"{stack[-1].path}:{stack[-1].line}" if stack else "library code"

    def updates_by_learner(self) -> dict[str, list[Update]]:
        grouped: dict[str, list[Update]] = {}
        for update in self.updates:
            grouped.setdefault(update.learner, []).append(update)
        return grouped

    def label(self, learner: str) -> str:
        if (known := self.learners.get(learner)) and known.label:
            return f"`{known.label}`"
        site = next((update.site for update in self.updates if update.learner == learner), 0)
        return f"the write at {self.where(site)}"

    def summary(self, site: int) -> PassSummary:
        return self.passes.get(site) or PassSummary(owners=[], detours=[], inputs=None)

    def owners(self, site: int) -> list[str]:
        return self.summary(site).owners
