"""The last resort for a dataset class whose files cannot be made up: its code runs on, without what needs them."""

from .classes import PREFIX, StarvedDatasets

__all__ = ["PREFIX", "StarvedDatasets"]
