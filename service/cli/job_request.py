"""What `fix` or `verify` was asked, checked and put in the engine's terms."""

from __future__ import annotations

import itertools
import os
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from worker.gpus import GpusUnusable, find_gpus
from worker.intake import Project, resolve_entry
from worker.intake.command import starts_a_program
from worker.intake.patch import check_patch
from worker.sandbox.equipment import EVERY_GPU, Dataset, Equipment, Offer, Python
from worker.task_spec import Choice, Device, InputRefused, TaskSpec, checked_torch_version


@dataclass(frozen=True)
class JobRequest:
    path: Path
    script_args: list[str] | None
    entry: str | None
    as_json: bool
    html: Path | None
    traceback: Path | None
    choose: Choice | None
    from_torch: str | None
    python: str | None
    dataset: list[str] | None
    device: Device
    server: str | None
    environment: str | None
    patch: Path | None = None
    write: bool = False

    def check(self, project: Project) -> None:
        if self.write and project.unpacked:
            raise InputRefused("usage", "--write cannot change an archive. Unpack it, or apply the printed patch.")
        if self.server and (self.python or self.dataset):
            raise InputRefused("usage", "--python and --dataset name files of this machine, so not with --server.")
        if self.python and self.environment:
            raise InputRefused("usage", "Give --python or --environment, not both.")
        if self.html and (self.html.is_dir() or not os.access(self.html.parent, os.W_OK)):
            raise InputRefused("usage", f"--html cannot write to {str(self.html)!r}.")

    def spec(self, project: Project) -> TaskSpec:
        entry, args = self.entry, tuple(self.script_args or ())
        if not (entry or project.script) and args and starts_a_program(args[0]):
            entry, args = shlex.join(args), ()
        spec = TaskSpec(
            entry=resolve_entry(project, entry),
            args=args,
            patch=_read(self.patch) if self.patch else None,
            traceback=_read(self.traceback).decode(errors="replace") if self.traceback else None,
            choose=self.choose,
            from_torch=checked_torch_version(self.from_torch),
            device=self.device,
            environment=self.environment,
        )
        if spec.patch is not None:
            check_patch(project, spec.patch)
        return spec

    def equipment(self, project: Project) -> Equipment:
        if self.device == "cuda":
            _need_a_gpu()
        offer, gpu = Offer.read(), None if self.device == "cpu" else EVERY_GPU
        datasets = tuple(Dataset.parse(each, project.root) for each in self.dataset or ())
        for outer, inner in itertools.permutations(datasets, 2):
            if Path(inner.place).is_relative_to(outer.place):
                raise InputRefused(
                    "usage", f"The dataset at {inner.place!r} would lie inside the one at {outer.place!r}."
                )
        if self.python:
            return Equipment(Python.at(self.python), gpu, datasets, offer.weights_dir)
        return replace(offer.equipment(project.root, self.environment, gpu), datasets=datasets)


def _need_a_gpu() -> None:
    try:
        if not find_gpus():
            raise InputRefused("no_gpu", "--device cuda needs an NVIDIA GPU, and none was found. Use --device cpu.")
    except GpusUnusable as error:
        raise InputRefused("no_gpu", f"--device cuda cannot be met: {error}") from error


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputRefused("unreadable", f"Cannot read {str(file)!r}: {error.strerror}.") from error
