"""What a run fakes around the script. The probe receives these fields; none of it ever reaches a patch."""

from __future__ import annotations

import json
import math
import shlex
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

DEFAULT_SAMPLES = 128
MOST_VALUES = 1 << 28
WORDS = 60  # in all made-up text

DataKind = Literal[
    "images",
    "masks",
    "audio",
    "scans",
    "regions",
    "array",
    "labels",
    "text",
    "list",
    "records",
    "generated",
    "celeba",
    "public",
    "archive",
    "weights",
    "folder",
]
FileFormat = Literal["npy", "pt", "pkl", "gz", "mat", "h5"]
Label = int | Annotated[str, Field(pattern=r"^[^\x00]*$")]


class Data(BaseModel):
    """Files to make up where the project has none. In gradmend.toml, one `[[data]]` table."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    path: str = Field(min_length=1, max_length=1000, pattern=r"^[^\x00]+$")  # a file, or a pattern with `*` or `**`
    kind: DataKind
    shape: tuple[PositiveInt, ...] = ()  # of an image, as channels, height and width; of an array, one row's
    count: Annotated[int, Field(gt=0, le=1_000_000)] | None = None  # files or rows; unset, it fits the batch size
    classes: Annotated[int, Field(gt=0, le=1000)] = 2
    folders: Annotated[int, Field(gt=0, le=1000)] | None = None  # for the last `*` folder, if it is no class
    whole: bool = False  # each file of the pattern holds `count` samples, and not one
    rate: Annotated[int, Field(gt=0, le=400_000)] = 16_000  # of audio, in samples a second
    dtype: Literal["float32", "float64", "uint8", "int64"] | None = None
    format: FileFormat | None = None  # of arrays and records, where the suffix does not say it; `gz` is pickled
    key: str | None = None  # its name within a .npz, .mat or .h5 file, its column's in a table, or its scenes'
    line: str = "{name}.png {label}"  # of a list; or the folder, script and arguments that generate the files
    header: str = ""  # the first line of a list
    layout: str = '["{index}", "..."]'  # of records, as JSON
    name: str = Field("{name}", pattern=r"^[^/\x00]+$")  # what a `*` in a file's name becomes
    labels: tuple[Label, ...] = ()  # what the classes are called: in folders' names, in lines, or as a mask's values
    separator: str = Field(",", min_length=1, max_length=1)  # of an array in a text file

    @model_validator(mode="after")
    def _can_be_made(self) -> Self:
        if math.prod(self.shape) > MOST_VALUES:
            raise ValueError("the shape is too large")
        is_picture = len(self.shape) in (0, 2) or (len(self.shape) == 3 and self.shape[0] <= 4)
        if self.kind in ("images", "masks") and not is_picture:
            raise ValueError("an image's shape is [channels, height, width], with at most 4 channels")
        if self.kind in ("scans", "regions") and not (
            len(self.shape) in (0, 3) and max(self.shape, default=0) < 1 << 15
        ):
            raise ValueError("a scan's shape is [width, height, depth]")
        if self.kind in ("masks", "regions") and not all(
            isinstance(each, int) and 0 <= each < 256 for each in self.labels
        ):
            raise ValueError("a mask's labels are numbers from 0 to 255")
        if self.kind == "generated" and len(shlex.split(self.line)) < 2:
            raise ValueError("the line is a folder, a script and its arguments")
        try:
            json.loads(self.layout)
        except ValueError as error:
            raise ValueError("the layout is not JSON") from error
        return self

    @property
    def has_rows(self) -> bool:
        """Whether it holds an array whose rows have `shape`."""
        return self.kind == "array" or "{array}" in self.layout or "{vector}" in self.line

    def as_toml(self) -> str:
        fields = self.model_dump(exclude_defaults=True)
        return "\n".join(["[[data]]", *(f"{key} = {json.dumps(fields[key], ensure_ascii=False)}" for key in fields)])


class StandIns(BaseModel):
    model_config = ConfigDict(frozen=True)

    data: tuple[Data, ...] = ()
    samples: int | None = DEFAULT_SAMPLES  # in each made-up training set; None is the true size, where that is known
    fewest_samples: int = 0  # with fewer, the script's sampler gives none
    held_out: int | None = None  # in each made-up set for validation or testing; None is a quarter as many
    is_enlarged: bool = False  # `samples` was raised, since the script ended too soon
    batch: int | None = None  # the largest batch size
    uneven: tuple[tuple[int, int], ...] = ()  # batch sizes that are lowered to another size than `batch`
    step_share: float = 1  # of each optimizer's learning rate
    empty_means: bool = False  # the mean of an empty selection is 0
    thin: bool = False  # wide convolutions are built in groups
    blocks: bool = False  # wide linear layers are built as blocks
    narrow: bool = False  # the widths of layers that the script names are lowered
    shallow: bool = False  # and so are the counts of layers
    clips: bool = False  # and the lengths of sounds
    shrink: int = 1  # of the images that loaders give, only every so many rows and columns are kept
    resize: int = 1  # what the image sizes that the script names are divided by
    whole_widths: tuple[int, ...] = ()  # of the linear layers that ran before the images got smaller
    fewer: bool = False  # the counts of samples and of warm-up steps that the script names are lowered
    needs_its_counts: bool = False  # it failed with lower ones, so a slow start is waited for
    short_epochs: bool = False  # a loader gives a few batches, however long its dataset is
    brief_evaluation: bool | None = None  # and one that does not shuffle gives two; False: it failed with so few
    # claimed: `is_available()` tells the script yes as well; several: and `device_count()` says two
    cuda: Literal["off", "mapped", "claimed", "several"] = "off"
    hurried: tuple[tuple[str, str], ...] = ()  # tests that are decided as at a later step: path and code
    limits: tuple[tuple[str, str, str], ...] = ()  # those that are drawn in: path, comparison and limit
    short_loops: tuple[tuple[str, str], ...] = ()  # those that end after a few updates: path and name
    short_lines: tuple[tuple[str, int], ...] = ()  # where those stand; filled in for each run
    whole_phases: tuple[tuple[str, str], ...] = ()  # statements during which no loop is ended: path and name
    whole_lines: tuple[tuple[str, int, int], ...] = ()  # the first and last line of those; filled in for each run
    cuts_slow_loops: bool = False  # they also end after a few seconds without an update, as an evaluation does
    variables: tuple[tuple[str, str], ...] = ()  # of the environment, which the script needs and was not given
    examples: tuple[tuple[str, str], ...] = ()  # files of settings that the project ships, and where each is copied
    answers: tuple[str, ...] = ()  # typed in turn, where the script reads the keyboard
    arguments: tuple[str, ...] = ()  # added to the command line, to try an edit with other options
    worker: str = ""  # what the processes run that train; one of them runs within the main one
    own_seeds: bool = False  # those that the script sets differ from run to run, and are replaced
    adapters: bool = True  # what other libraries have dropped is supplied
    old_gym: bool = False
    old_packages: bool = False  # other packages get the names that NumPy and Python have dropped
    root_package: str = ""  # the name by which the project imports its own folder
    history: bool = False  # the project is a Git repository
    absent: tuple[str, ...] = ()  # modules and names that may be imported, and end the run when they are used

    def changed(self, **fields: object) -> StandIns:
        return self.model_copy(update=fields)
