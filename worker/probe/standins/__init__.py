"""What a run fakes around the script, so that it trains without its data, GPU, weights and servers."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import torch

from .. import stacks
from ..compiler import Compiler
from ..coverage import Coverage
from ..options import Options
from ..patching import wrap
from ..sites import Sites
from ..workspace import KEPT, PROJECT
from . import (
    checksums,
    cuda,
    downloads,
    empty_means,
    geometric,
    gpu_listing,
    heavy_layers,
    history,
    keras_data,
    loggers,
    machine,
    old_arguments,
    old_gym,
    old_packages,
    old_timm,
    old_torchaudio,
    outputs,
    rates,
    removed,
    root_package,
)
from .absent import AbsentPackages
from .batches import BRIEF_EVALUATION, Batches
from .blocks import Blocks
from .cards import Cards
from .checkpoints import Checkpoints
from .datasets import VisionDatasets
from .helpers import Helpers
from .hooks import ImportHooks, called_by_script
from .hub_models import HubModels
from .hurrying import Hurrying
from .inert import Inert
from .language_data import LanguageData
from .launches import Launches
from .limits import Limits
from .misses import Misses
from .shadowed import ShadowedModules
from .short_phases import ShortPhases
from .sizes import NamedSizes
from .sklearn_data import SklearnData
from .small_inputs import SmallInputs
from .splits import Splits
from .starved import PREFIX, StarvedDatasets
from .supply import Supply
from .thinning import Thinning
from .weights import Weights
from .workers import Workers


class StandIns:
    def __init__(self, options: Options, sites: Sites, scratch: Path, stop: Callable[..., NoReturn]) -> None:
        wanted = options.stand_ins
        self._named = NamedSizes(wanted["batch"], wanted["resize"], wanted["fewer"], sites, self.note)
        self._named.uneven, self._named.narrows = dict(wanted["uneven"]), wanted["narrow"]
        self._named.is_shallow, self._named.shortens_clips = wanted["shallow"], wanted["clips"]
        self.batches = Batches(
            self._named, wanted["shrink"], wanted["short_epochs"], bool(wanted["brief_evaluation"]), self.note
        )
        self._thinning = Thinning(wanted["thin"], self.note)
        has_smaller_images = wanted["shrink"] > 1 or wanted["resize"] > 1
        self._small_inputs = SmallInputs(has_smaller_images, wanted["whole_widths"], self.note)
        self._blocks = Blocks(wanted["blocks"], self._small_inputs.cuts, self.note)
        self._used: dict[str, str] = {}
        self._asked_for_cuda = False
        self._logged: set[int] = set()
        self._options, self._sites, self._scratch = options, sites, scratch
        self._stop, self._was_spared = stop, False
        self._foreseen_pace = 0.0
        self._hooks = ImportHooks(sites)
        files = [each for each in wanted["data"] if not each["path"].startswith(PREFIX)]
        self._supply = Supply(files, wanted["samples"], wanted["held_out"], scratch / KEPT / "made", self.note)
        self._starved = StarvedDatasets(wanted["data"], wanted["samples"], wanted["held_out"], sites, self.note)
        self._misses = Misses(sites, self._supply, stop)
        self._helpers = Helpers(sites, self._misses, scratch, stop)
        self._workers = Workers(wanted["worker"], sites, scratch, self.note, stop)
        self._launches = Launches(scratch / PROJECT)
        self._absent = AbsentPackages(wanted["absent"], sites, self.note, stop)

    @property
    def has_made_up_data(self) -> bool:
        return any(key.startswith(("data:", "dataset:")) for key in self._used)

    @property
    def has_large_counts(self) -> bool:
        return self._named.has_large_counts

    @property
    def evaluates_first(self) -> bool:
        """Whether it has gone through batch after batch of made-up data without training, and could take fewer."""
        is_idle = self.batches.given > 2 * BRIEF_EVALUATION and not self._workers.has_trained
        return is_idle and self.has_made_up_data and self._options.stand_ins["brief_evaluation"] is None

    def note(self, key: str, text: str) -> None:
        """Records a stand-in that the script really used."""
        self._used.setdefault(key, text)

    def on_backward(self) -> None:
        self._misses.in_a_row = 0
        self._workers.on_backward()

    def install(self, compiler: Compiler, coverage: Coverage, clock: Callable[[], int]) -> None:
        wanted = self._options.stand_ins
        self._hooks.install()
        if not self._options.sandboxed:
            outputs.redirect(self._scratch, self.note)
        for name, value in wanted["variables"]:
            self.note(f"variable:{name}", f"The environment variable {name} is not set. `{value}` stood in.")
        for example, copy in wanted["examples"]:
            self._copy_example(example, copy)
        self._supply.project = self._scratch / PROJECT if self._options.sandboxed else None
        self._supply.lay_out()
        if wanted["root_package"]:
            root_package.install(wanted["root_package"], self._scratch / PROJECT, self.note)
        if wanted["history"]:
            history.lay_out(self._scratch / PROJECT, self.note)
        self._misses.install(self._hooks)
        self._starved.install(compiler, coverage, self._misses)
        Checkpoints(self._scratch, self._options.sandboxed, self.note).install()
        self._helpers.install()
        self._launches.install()
        sys.meta_path.append(ShadowedModules(self._scratch / PROJECT, self.note))
        self._absent.install(self._hooks)
        self.batches.install()
        if any(each["kind"] not in ("weights", "folder") for each in wanted["data"]):
            Splits(self.note).install()
        self._thinning.install()
        self._blocks.install()
        self._small_inputs.install()
        if self._options.slowest_pace and not wanted["batch"]:
            self.batches.on_huge_batch = self._spare_the_forward_pass
        if self._options.slowest_pace:
            heavy_layers.watch(self._spare_a_heavy_layer)
        self._named.install(self._hooks)
        if self._options.sandboxed:  # such branches save and upload, which only a sandbox contains
            compiler.add(Hurrying(wanted["hurried"], clock, self.note).change)
            compiler.add(Limits(wanted["limits"], self.note).change)
            compiler.add(ShortPhases(wanted, self._sites, clock, self.note).change)
        compiler.add(self._named.lower_constants)
        downloads.install(self._hooks, self._sites, self.note)
        checksums.install(self._supply, self._sites, self.note)
        gpu_listing.install(self._scratch / "programs", self.note)
        machine.install(self._sites, self.note)
        Inert._on_call.append(lambda: self._logged.add(self._sites.here()))
        loggers.install(self._hooks, self._sites, self.note)
        self._hooks.when_imported("nltk", LanguageData(self.note).install)
        self._hooks.when_imported("spacy", LanguageData(self.note).install_for_spacy)
        if wanted["adapters"]:
            removed.install(self._hooks, self.note)
            old_timm.install(self._hooks, self._sites, self.note)
            old_torchaudio.install(self._hooks, self.note)
            old_arguments.install(self._hooks, self._sites, self.note)
        Weights(self._options.weights_folder, self.note).install(self._hooks)
        HubModels(self.note).install(self._hooks)
        VisionDatasets(wanted["samples"], wanted["held_out"], self.note).install(self._hooks)
        keras_data.install(self._hooks, wanted["samples"], self.note)
        geometric.install(self._hooks, self.note)
        self._hooks.when_imported("sklearn.datasets", SklearnData(wanted["samples"], self.note).install)
        stacks.install(self.note, self._hooks.when_imported)
        self._workers.install()  # after the stacks, which answer `init_process_group` themselves
        for name in ("is_available", "device_count"):
            wrap(torch.cuda, name, self._ask_for_cuda)
        if wanted["batch"] or wanted["step_share"] < 1:
            rates.install(wanted["step_share"], lambda: self._named.batch_share, self.note)
        if wanted["empty_means"]:
            empty_means.install(self.note)
        if wanted["adapters"] and wanted["old_packages"]:
            old_packages.install(self._hooks, self._sites, self.note)
        if wanted["adapters"] and wanted["old_gym"]:
            old_gym.install(self._hooks, self.note)
        self._install_devices("claimed" if self._options.without_gpu else wanted["cuda"], compiler)

    def _copy_example(self, example: str, copy: str) -> None:
        project = self._scratch / PROJECT
        with contextlib.suppress(OSError):  # the script then meets the lack itself
            settings = (project / example).read_bytes()
            with open(project / copy, "xb") as file:
                file.write(settings)
            self.note(f"example:{copy}", f"{copy} is missing. {example} stood in.")

    def _install_devices(self, mode: str, compiler: Compiler) -> None:
        if torch.cuda.is_available():
            cards = Cards(self.note)
            cards.keep_visible()
            if mode != "off":
                cards.renumber()
        elif mode != "off":
            cuda.install(self._sites, self.note, claimed={"claimed": 1, "several": 2}.get(mode, 0))
            compiler.add(cuda.pass_checks_of_the_device)

    def _spare_the_forward_pass(self) -> None:
        """Timing wide convolutions on this batch could take a minute."""
        if self._thinning.would_help and not torch.cuda.is_initialized():
            self._was_spared = True
            self._stop("paused")

    def _spare_a_heavy_layer(self, seconds: float) -> None:
        if not self._workers.has_trained and torch.is_grad_enabled():
            self._foreseen_pace = seconds
            self._stop("paused")

    def _ask_for_cuda(self, ask: Callable[[], int]) -> int:
        self._asked_for_cuda |= called_by_script(self._sites)
        return ask()

    def findings(self) -> dict[str, Any]:
        self._starved.note_what_was_left_out()
        return {
            "stand_ins": dict(list(self._used.items())[:100]),
            "misses": self._misses.findings(),
            "readers": self._misses.readers,
            "last_readers": self._misses.last_readers,
            "logged": sorted(self._logged),
            "asked_for_cuda": self._asked_for_cuda,
            "batch": self.batches.largest,
            "can_thin": self._thinning.would_help,
            "has_wide_linears": self._blocks.would_help,
            "linear_widths": sorted(self._small_inputs.widths_run)[-100:],
            "names_wide_layers": self._named.has_wide_layers,
            "names_many_layers": self._named.has_many_layers,
            "names_long_clips": self._named.has_long_clips,
            "has_large_counts": self.has_large_counts,
            "evaluates_first": self.evaluates_first,
            "has_huge_batch": self._was_spared,
            "worker": self._workers.trainer,
            "launches": self._launches.commands,
            "side": self.batches.side,
            "sizes": self._named.sides,
            **({"pace": self._foreseen_pace} if self._foreseen_pace else {}),
        }
