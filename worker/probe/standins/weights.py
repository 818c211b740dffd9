"""Pretrained weights come from the operator's cache. Without them, and without a checkpoint, weights stay random."""

from __future__ import annotations

import collections
import os
import pickle
import re
import sys
import urllib.parse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.utils.model_zoo

from ..patching import wrap
from .hooks import ImportHooks, Note, is_there, member

MARK = b"gradmend: a checkpoint with no weights\n"

_OPTIONS_OF_THE_HUB = ("source", "trust_repo", "force_reload", "verbose", "skip_validation")
_COUNTER = re.compile(r"epoch|iter|step|best|loss|acc|score|count", re.IGNORECASE)
_STATE = re.compile(r"state|model|net|weights|criterion", re.IGNORECASE)


class NoWeightsEntry:
    """One layer's missing tensor. It can be reshaped, and copied or loaded into a layer, which then stays as it is."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(torch.Tensor, name):
            raise AttributeError(name)
        return self if name in ("data", "T") else self._itself

    def _itself(self, *_: object, **__: object) -> NoWeightsEntry:
        return self

    __getitem__ = __mul__ = __rmul__ = __truediv__ = _itself
    __iter__ = None

    def __eq__(self, other: object) -> bool:
        """Its size is that of any layer."""
        return isinstance(other, torch.Size) or other is self

    __hash__ = object.__hash__

    @classmethod
    def __torch_function__(cls, function: Any, _types: object, args: tuple[Any, ...] = (), _kwargs: Any = None) -> Any:
        if function is torch.Tensor.copy_:
            return args[0]
        return cls() if function in (torch.cat, torch.stack, torch.mean, torch.sum) else NotImplemented


class NoWeights(collections.OrderedDict[str, Any]):
    """A state dictionary with no entries, or a checkpoint of such. It holds nothing that could pass for data."""

    def __missing__(self, key: object) -> Any:
        if "." in str(key):
            return NoWeightsEntry()
        return 0 if _COUNTER.search(str(key)) and not _STATE.search(str(key)) else NoWeights()

    def __eq__(self, other: object) -> bool:
        """Scripts check that a checkpoint names their architecture."""
        return isinstance(other, str) or super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def pop(self, key: str, default: Any = None) -> Any:
        return super().pop(key, default)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def state_dict(self, *_: object, **__: object) -> NoWeights:
        return self

    float = half = cpu = cuda = to = state_dict  # of a model that was saved whole


class NoArrays(NoWeights):
    """An archive of another framework's weights, under any names."""

    def __missing__(self, key: object) -> NoWeightsEntry:
        return NoWeightsEntry()

    def item(self) -> NoArrays:
        return self


class NoNumbers(NoWeightsEntry):
    """All of a network's weights in one flat array, as Darknet saves them. A reader never comes to its end."""

    size = sys.maxsize

    def __len__(self) -> int:
        return self.size


class Weights:
    def __init__(self, cache: str | None, note: Note) -> None:
        self._cache, self._note = cache, note
        self._handed_out = False

    def install(self, hooks: ImportHooks) -> None:
        real = torch.hub.load_state_dict_from_url
        wrap(torch.hub, "load_state_dict_from_url", self._download)
        download = torch.hub.load_state_dict_from_url
        torch.utils.model_zoo.load_url = download  # type: ignore[attr-defined]
        for name, module in list(sys.modules.items()) if "torchvision" in sys.modules else ():  # imported ahead
            if name.startswith("torchvision") and vars(module).get("load_state_dict_from_url") is real:
                vars(module)["load_state_dict_from_url"] = download
        wrap(torch.hub, "load", self._from_the_hub)
        wrap(torch, "load", self._load)
        wrap(pickle, "load", self._load)
        hooks.when_imported("numpy", lambda module: wrap(module, "load", self._load_arrays))
        hooks.when_imported("numpy", lambda module: wrap(module, "fromfile", self._load_numbers))
        for owner in (torch.nn.Module, torch.optim.Optimizer):
            wrap(owner, "load_state_dict", self._restore)

    def _download(self, _real: object, url: str, model_dir: str | None = None, *_: object, **options: Any) -> Any:
        name = options.get("file_name") or os.path.basename(urllib.parse.urlparse(url).path)
        folders = [model_dir, f"{torch.hub.get_dir()}/checkpoints"]
        if own := next((path for each in folders if each and is_there(path := Path(each, name))), None):
            return torch.load(own, map_location="cpu", weights_only=False)
        for folder in ("", "checkpoints", "hub/checkpoints") if self._cache else ():
            if (cached := Path(self._cache or "", folder, name)).is_file():
                self._note(f"cached:{name}", f"The pretrained weights {name} came from the cache.")
                return torch.load(cached, map_location="cpu", weights_only=False)
        return self._nothing(name, f"The pretrained weights {name} were not downloaded, so those layers were random.")

    def _from_the_hub(self, load: Callable[..., Any], repo_or_dir: str, model: str, *args: Any, **kwargs: Any) -> Any:
        if not re.fullmatch(r"pytorch/vision(:.*)?", str(repo_or_dir)) or kwargs.get("source") == "local":
            return load(repo_or_dir, model, *args, **kwargs)
        self._note(f"hub:{model}", f"The installed torchvision's `{model}` stood in for that of {repo_or_dir}.")
        options = {name: value for name, value in kwargs.items() if name not in _OPTIONS_OF_THE_HUB}
        return member("torchvision.models", "get_model_builder")(model)(*args, **options)

    def _load(self, load: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return NoWeights() if self._stands_for_weights(args[0] if args else kwargs.get("f")) else load(*args, **kwargs)

    def _load_arrays(self, load: Callable[..., Any], /, file: Any, *args: Any, **kwargs: Any) -> Any:
        return NoArrays() if self._stands_for_weights(file) else load(file, *args, **kwargs)

    def _load_numbers(self, load: Callable[..., Any], /, file: Any, *args: Any, **kwargs: Any) -> Any:
        if not self._stands_for_weights(file):
            return load(file, *args, **kwargs)
        given = dict(zip(("dtype", "count"), args, strict=False)) | kwargs
        numpy, dtype = sys.modules["numpy"], given.get("dtype", float)
        is_a_header = numpy.dtype(dtype).kind != "f"
        return numpy.zeros(max(given.get("count", 0), 0), dtype) if is_a_header else NoNumbers()

    def _stands_for_weights(self, file: Any) -> bool:
        file = getattr(file, "name", file) if hasattr(file, "read") else file
        is_small = isinstance(file, str | os.PathLike) and os.path.isfile(file) and os.path.getsize(file) == len(MARK)
        if not (is_small and Path(file).read_bytes() == MARK):
            return False
        self._nothing(str(file), f"The checkpoint {file} is missing, so the weights were random.")
        return True

    def _nothing(self, name: str, text: str) -> NoWeights:
        self._note(f"weights:{name}", text)
        if not self._handed_out:
            for converter in ("from_numpy", "as_tensor"):
                wrap(torch, converter, _unless_missing)
        self._handed_out = True
        return NoWeights()

    def _restore(self, restore: Callable[..., Any], owner: object, state_dict: Any, *args: Any, **kwargs: Any) -> Any:
        if not (self._handed_out and isinstance(state_dict, dict)):
            return restore(owner, state_dict, *args, **kwargs)
        present = {key: value for key, value in state_dict.items() if not isinstance(value, NoWeightsEntry)}
        if present:
            is_whole = len(present) == len(state_dict)
            return restore(owner, state_dict, *args, **kwargs) if is_whole else restore(owner, present, strict=False)
        name = type(owner).__name__
        self._note(f"weights:into {name}", f"Loading into `{name}` did nothing.")
        return torch.nn.modules.module._IncompatibleKeys([], [])


def _unless_missing(convert: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return args[0] if args and isinstance(args[0], NoWeightsEntry) else convert(*args, **kwargs)
