"""What each kind of stand-in means for a verdict. A trace names those that it used as `kind` or `kind:name`."""

from __future__ import annotations

from typing import NamedTuple


class Kind(NamedTuple):
    caveat: str | None = None
    suspect: str | None = None  # what a reason calls it, if it can make a script fail
    masks: bool = False  # two versions of a script that differ in it may run alike


_SYNTHETIC = "It trained on synthetic data. What only real data brings, such as a short last batch, was not checked."
_SMALLER = "It trained on smaller images than yours."

KINDS = {
    "data": Kind(_SYNTHETIC, "made-up files", masks=True),
    "dataset": Kind(_SYNTHETIC, "synthetic data", masks=True),
    "left-out": Kind(
        "The statements that read your dataset's files were left out, so they were not checked.",
        "the made-up samples",
        masks=True,
    ),
    "weights": Kind("Random weights stood in for pretrained ones.", "random weights", masks=True),
    "vocabulary": Kind("A made-up vocabulary stood in for a tokenizer's.", "the made-up vocabulary", masks=True),
    "language": Kind("NLTK or spaCy ran without its trained models.", "the untrained language tools", masks=True),
    "variable": Kind("It ran with environment variables that you did not give.", "a guessed environment variable"),
    "example": Kind(
        "It ran with the project's example settings, and not with yours.", "the example settings", masks=True
    ),
    "package": Kind("It needs its folder to have the name that it imports, and the folder above on the path."),
    "shadowed": Kind("An installed package hides a folder of the project's. Give that folder an `__init__.py`."),
    "cuda": Kind(suspect="the CPU for CUDA"),
    "batch": Kind("It trained with a smaller batch than yours.", "the smaller batch", masks=True),
    "parts": Kind("Each update took fewer passes or tokens than yours.", "the smaller updates", masks=True),
    "rate": Kind("It trained with lower learning rates than yours."),
    "empty": Kind("A term of the loss selected nothing in some batches, so it was not checked there.", masks=True),
    "thin": Kind(
        "Its convolutions had fewer weights than yours. The shapes of all activations were the same.",
        "the grouped convolutions",
    ),
    "blocks": Kind(
        "Its linear layers had fewer weights than yours. The shapes of all activations were the same.",
        "the split linear layers",
    ),
    "narrow": Kind("Its layers were narrower than yours.", "the narrower layers", masks=True),
    "shallow": Kind("It had fewer layers than yours.", "the lower count of layers", masks=True),
    "clips": Kind("It trained on shorter sounds than yours.", "the shorter sounds", masks=True),
    "fewer": Kind("It ran with fewer samples or warm-up steps than yours.", "the lowered counts", masks=True),
    "epoch": Kind("Its epochs were cut short.", "the shorter epochs"),
    "split": Kind(suspect="the fitted split", masks=True),
    "hurried": Kind("A branch that waits for a later step was entered early.", "the branch entered early", masks=True),
    "limit": Kind("A limit was drawn in, to enter the branch behind it.", "the tighter limit", masks=True),
    "phase": Kind("The earlier phases of its training were cut short.", "the shortened phases"),
    "worker": Kind(
        "One worker trained in place of many. What they do to each other was not checked.", "the lone worker"
    ),
    "evicted": Kind(suspect="the emptied checkpoints"),
    "download": Kind("Its downloads were skipped, so they were not checked.", masks=True),
    "shrink": Kind(_SMALLER, "the smaller images"),
    "resize": Kind(_SMALLER, "the lowered image size", masks=True),
    "absent": Kind("Some imports fail here, and were let through as unused. The script still needs them to start."),
    "removed": Kind("The script calls functions that other libraries have dropped. The patch leaves those calls."),
}


def kind_of(key: str) -> Kind:
    return KINDS.get(key.partition(":")[0], Kind())
