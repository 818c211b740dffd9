"""Which slow-loading libraries a project imports, so that the sandbox can load them once for all its runs."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from rewriter.rulekit import SourceFile

# Each is safe to load before a fork: it starts no thread and does not touch CUDA.
_SLOW = (
    *("torchvision", "PIL", "scipy", "sklearn", "skimage", "pandas", "matplotlib", "seaborn", "imageio", "h5py"),
    *("lightning", "pytorch_lightning", "torchmetrics", "accelerate", "nltk", "networkx", "librosa"),
    "transformers",
)
# These load at their first use. Librosa's are compiled anew each time, since its cache is read-only here.
_LAZY = {
    "librosa": ("core.audio", "core.spectrum", "filters", "feature.spectral"),
    "transformers": ("modeling_utils", "models.auto.modeling_auto", "models.auto.tokenization_auto"),
}


def slow_imports(files: Iterable[SourceFile]) -> list[str]:
    names = [name for file in files for name in _imports(file) if name.partition(".")[0] in _SLOW]
    packages = [name.partition(".")[0] for name in names]
    return list(dict.fromkeys([*names, *(f"{each}.{part}" for each in packages for part in _LAZY.get(each, ()))]))


def _imports(file: SourceFile) -> Iterator[str]:
    for statement in file.tree.body:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
            yield statement.module
            yield from (f"{statement.module}.{alias.name}" for alias in statement.names if alias.name.islower())
