"""DDP copies its buffers from rank 0 before each forward pass. Older torch counts that as a write to them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch.nn.modules.batchnorm import _NormBase
from torch.nn.parallel import DistributedDataParallel

from ..patching import after, wrap
from ..saved import SavedTensors, Writer
from ..sites import Sites
from ..tensors import Unwatched, storage_of

_BUILT_AT = "gradmend_built_at"


def install(sites: Sites, saved: SavedTensors) -> None:
    def broadcast(original: Callable[[Any], None], wrapper: DistributedDataParallel) -> None:
        versions = [(each, each._version) for each in wrapper.module.buffers()]
        with Unwatched():
            original(wrapper)
            # One rank's values are as they were, so it is not too late to copy them.
            if written := [each for each, version in versions if each._version != version]:
                layers = [each for each in wrapper.module.modules() if isinstance(each, _NormBase)]
                statistics = {id(each) for layer in layers for each in layer.buffers()}
                others = any(id(each) not in statistics for each in written)
                plain = Writer(sites.here(), "broadcast")
                by_wrapper = plain._replace(module=vars(wrapper).get(_BUILT_AT), other_buffers=others)
                for each in written:
                    saved.before_write(storage_of(each), by_wrapper if id(each) in statistics else plain)

    after(DistributedDataParallel, "__init__", lambda wrapper: vars(wrapper).update({_BUILT_AT: sites.here()}))
    wrap(DistributedDataParallel, "_sync_buffers", broadcast)
