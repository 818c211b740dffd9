"""Made-up arrays, tables and lists of names, in the format that a file's suffix stands for."""

from __future__ import annotations

import importlib
import json
import pickle
from pathlib import Path
from typing import Any

import torch

from . import synthetic


def lines(data: dict[str, Any], count: int) -> list[str]:
    named = (data["line"].replace("{name}", f"{at:05}") for at in range(count))
    return [line.replace("{label}", str(at % data["classes"])) for at, line in enumerate(named)]


def save_list(file: Path, entries: list[str]) -> None:
    file.write_text(json.dumps(entries) if file.suffix == ".json" else "".join(f"{line}\n" for line in entries))


def array(data: dict[str, Any], count: int) -> Any:
    if data["kind"] == "list":
        return importlib.import_module("numpy").array(lines(data, count))
    if data["kind"] == "labels":
        return synthetic.labels(count, data["classes"], tuple(data["shape"])).numpy().astype(data["dtype"] or "int64")
    values = synthetic.rows(count, data["classes"], tuple(data["shape"]))
    scale = {"uint8": 255, "int64": 10}.get(data["dtype"], 1)
    return (values * scale).numpy().astype(data["dtype"] or "float32")


def save(file: Path, arrays: dict[str, Any], separator: str) -> None:
    numpy, first = importlib.import_module("numpy"), next(iter(arrays.values()))
    is_one = list(arrays) == ["data"]
    match file.suffix:
        case ".npy":
            numpy.save(file, first)
        case ".npz":
            numpy.savez(file, **arrays)
        case ".mat":
            importlib.import_module("scipy.io").savemat(file, arrays)
        case ".h5" | ".hdf5":
            with importlib.import_module("h5py").File(file, "w") as archive:
                archive.update(arrays)
        case ".pt" | ".pth":
            tensors = {key: torch.as_tensor(values) for key, values in arrays.items()}
            torch.save(tensors["data"] if is_one else tensors, file)
        case ".pkl" | ".pickle" | ".p":
            file.write_bytes(pickle.dumps(first if is_one else arrays))
        case ".json":
            rows = zip(*(values.tolist() for values in arrays.values()), strict=True)
            file.write_text(
                json.dumps(first.tolist() if is_one else [dict(zip(arrays, row, strict=True)) for row in rows])
            )
        case _:
            columns = [values.reshape(len(values), -1) for values in arrays.values()]
            table = numpy.column_stack(
                [numpy.char.mod("%s" if each.dtype.kind == "U" else "%.6g", each) for each in columns]
            )
            numpy.savetxt(file, table, "%s", separator, header="" if is_one else separator.join(arrays), comments="")
