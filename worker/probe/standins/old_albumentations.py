"""What Albumentations has dropped: its first way to make tensors, and some transforms."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from .hooks import member

# All keep an image's size, so a run that goes without them differs only in its pixels.
_DROPPED_TRANSFORMS = (
    *("Flip", "RandomBrightness", "RandomContrast", "Cutout", "JpegCompression", "IAAAdditiveGaussianNoise"),
    *("IAASharpen", "IAAEmboss", "IAAPiecewiseAffine", "IAAAffine", "IAAPerspective", "IAAFliplr", "IAAFlipud"),
)


def _scaled(pixels: Any) -> torch.Tensor:
    return torch.tensor(pixels.copy(), dtype=torch.float32) / (255 if pixels.dtype == "uint8" else 1)


def _image(im: Any, normalize: dict[str, Any] | None = None) -> torch.Tensor:
    image = _scaled(im).movedim(-1, 0)
    return member("torchvision.transforms.functional", "normalize")(image, **normalize) if normalize else image


def _to_tensor(num_classes: int = 1, sigmoid: bool = True, normalize: dict[str, Any] | None = None) -> Any:
    def mask(pixels: Any, **_: object) -> torch.Tensor:
        if num_classes == 1:
            return _scaled(pixels)[None]
        if sigmoid:
            return _scaled(pixels).movedim(-1, 0)
        return torch.tensor((pixels > 0).argmax(-1) if pixels.ndim == 3 else pixels > 127).long()

    return member("albumentations", "Lambda")(image=lambda pixels, **_: _image(pixels, normalize), mask=mask)


def _unchanged(*_: object, **__: object) -> Any:
    return member("albumentations", "NoOp")()


def _given(function: Callable[..., Any]) -> Callable[..., Any]:
    return function


_OF_TORCH: dict[str, Callable[[], Any]] = {
    "img_to_tensor": partial(_given, _image),
    "ToTensor": partial(_given, _to_tensor),
}
FUNCTIONS: dict[str, dict[str, Callable[[], Any]]] = {
    "albumentations": dict.fromkeys(_DROPPED_TRANSFORMS, partial(_given, _unchanged)),
    "albumentations.pytorch": _OF_TORCH,
    "albumentations.pytorch.transforms": _OF_TORCH,
}
MODULES = {
    "albumentations.torch": "albumentations.pytorch",
    **{
        f"albumentations.{name}": "albumentations.pytorch.transforms"
        for name in ("torch.functional", "torch.transforms", "pytorch.functional")
    },
}
