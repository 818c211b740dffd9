"""Models that a script asks Hugging Face for. One that is in neither the project nor the cache has random weights."""

from __future__ import annotations

import functools
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ..patching import wrap
from . import hub_files
from .hooks import ImportHooks, Note, is_there


class _Need(NamedTuple):
    files: str  # a folder with one of these has what it takes
    key: str
    text: str


_SETTINGS = _Need(
    r"(bert_)?config\.json", "weights:settings of ", "The settings of {} were taken to be the usual ones."
)
_WEIGHTS = _Need(
    r".*\.(bin|safetensors)", "weights:", "The pretrained model {} is missing, so its weights were random."
)
_VOCABULARY = _Need(
    r"vocab\.(txt|json)|tokenizer\.json|.*\.model", "vocabulary:", "A made-up vocabulary stood in for that of {}."
)
_LOADERS = {
    "transformers.configuration_utils": _SETTINGS,
    "transformers.models.auto.configuration_auto": _SETTINGS,
    "transformers.modeling_utils": _WEIGHTS,
    "transformers.models.auto.modeling_auto": _WEIGHTS,
    "transformers.tokenization_utils_base": _VOCABULARY,
    "transformers.models.auto.tokenization_auto": _VOCABULARY,
    "pytorch_transformers.configuration_utils": _SETTINGS,
    "pytorch_transformers.modeling_utils": _WEIGHTS,
    "pytorch_transformers.tokenization_utils": _VOCABULARY,
    "pytorch_pretrained_bert.modeling": _WEIGHTS,
    "pytorch_pretrained_bert.tokenization": _VOCABULARY,
}
_NAME = "pretrained_model_name_or_path"


class HubModels:
    def __init__(self, note: Note) -> None:
        self._note = note

    def install(self, hooks: ImportHooks) -> None:
        for module, need in _LOADERS.items():
            hooks.when_imported(module, functools.partial(self._redirect, need))
        hooks.when_imported("timm.models._builder", lambda module: wrap(module, "load_pretrained", self._load_timm))

    def _redirect(self, need: _Need, module: Any) -> None:
        for kind in [each for each in vars(module).values() if isinstance(each, type)]:
            method = vars(kind).get("from_pretrained")
            if kind.__module__ == module.__name__ and isinstance(method, classmethod):
                kind.from_pretrained = classmethod(self._redirected(need, method.__func__))  # type: ignore[attr-defined]

    def _redirected(self, need: _Need, load: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(load)
        def from_pretrained(kind: type, /, *args: Any, **kwargs: Any) -> Any:
            name = args[0] if args else kwargs.get(_NAME)
            if isinstance(name, str | os.PathLike) and (folder := self._stand_in(need, kind, os.fspath(name), kwargs)):
                kwargs.pop(_NAME, None)
                args = (str(folder), *args[1:])
            return load(kind, *args, **kwargs)

        return from_pretrained

    def _stand_in(self, need: _Need, kind: type, name: str, options: dict[str, Any]) -> Path | None:
        own = _files_in(name)
        is_there = any(re.fullmatch(need.files, each) for each in own) or (not own and _is_a_file(name))
        if is_there or options.get("subfolder") or options.get("state_dict") or _is_cached(name, options):
            return None
        # A class of the library's says more than a name: some "roberta" models are BERTs.
        classes = [each.__name__ for each in kind.__mro__ if each.__module__.startswith(("transformers", "pytorch_"))]
        is_generic = classes[0].startswith(("Auto", "PreTrained", "Pretrained"))
        if not (family := hub_files.family_of(name if is_generic else classes[0])):
            return None
        self._note(f"{need.key}{name}", need.text.format(name))
        hub_files.lay_out(folder := Path(tempfile.mkdtemp()), family, name)
        for file in (each for each in own if each.endswith((".json", ".txt"))):  # real files win
            for target in hub_files.SETTINGS if file in hub_files.SETTINGS else (file,):
                shutil.copyfile(Path(name, file), folder / target)
        return folder

    def _load_timm(self, load: Callable[..., None], model: Any, /, *args: Any, **kwargs: Any) -> None:
        try:
            load(model, *args, **kwargs)
        except OSError as error:
            if not type(error).__module__.startswith("huggingface_hub"):
                raise
            name = getattr(model, "pretrained_cfg", {}).get("hf_hub_id") or type(model).__name__
            self._note(f"weights:{name}", _WEIGHTS.text.format(name))


# These ask by `access`, since a look by `stat` would be taken for the script's, and have the file made up.


def _files_in(folder: str) -> list[str]:
    return os.listdir(folder) if os.access(f"{folder}/.", os.R_OK) else []


def _is_a_file(path: str) -> bool:
    return is_there(path) and not is_there(f"{path}/.")


def _is_cached(name: str, options: dict[str, Any]) -> bool:
    caches = [options.get("cache_dir"), os.environ.get("HF_HUB_CACHE"), os.environ.get("TRANSFORMERS_CACHE")]
    caches.append(f"{os.environ.get('HF_HOME') or os.path.expanduser('~/.cache/huggingface')}/hub")
    return any(each and is_there(f"{each}/models--{name.replace('/', '--')}") for each in caches)
