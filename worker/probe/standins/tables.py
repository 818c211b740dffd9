"""Made-up arrays, tables and lists of names, in the format that a file's suffix stands for."""

from __future__ import annotations

import functools
import gzip
import importlib
import json
import pickle
from pathlib import Path
from typing import Any

import torch

from . import synthetic, templates


def lines(data: dict[str, Any], count: int) -> list[str]:
    return [templates.Sample(data, at, count).text(data["line"]) for at in range(count)]


def save_list(file: Path, data: dict[str, Any], count: int, first: int) -> None:
    entries = lines(data, count)
    entries = entries[first:] + entries[:first]
    heading = data["header"].replace("{count}", str(count))
    header = [templates.Sample(data, 0, count).text(heading)] if heading else []
    is_one_value = file.suffix == ".json" and not data["line"].startswith('{"')
    file.write_text(json.dumps(entries) if is_one_value else "".join(f"{line}\n" for line in header + entries))


def save_records(file: Path, data: dict[str, Any], count: int, only: templates.Sample | None = None) -> None:
    is_torch = file.suffix in (".pt", ".pth", ".t7")

    @functools.cache
    def rows(kind: str) -> Any:
        values = array(data | {"kind": kind} | ({"shape": (), "dtype": None} if kind == "labels" else {}), count)
        return torch.as_tensor(values) if is_torch else values

    value = templates.records(data, count, rows, only)
    if is_torch:
        torch.save(value, file)
    elif file.suffix == ".json":
        file.write_text(json.dumps(value, default=lambda values: values.tolist()))
    elif file.suffix == ".npy":
        importlib.import_module("numpy").save(file, value)
    else:
        file.write_bytes(
            gzip.compress(pickle.dumps(value), 1, mtime=0) if file.suffix == ".gz" else pickle.dumps(value)
        )


def array(data: dict[str, Any], count: int) -> Any:
    if data["kind"] == "list":
        return importlib.import_module("numpy").array(lines(data, count))
    if data["kind"] == "labels":
        numbers = synthetic.labels(count, data["classes"], tuple(data["shape"])).numpy()
        if data["labels"] and tuple(data["shape"]) != (data["classes"],):  # a one-hot row has no names
            names = [templates.class_name(data, each) for each in range(data["classes"])]
            numbers = importlib.import_module("numpy").array(names)[numbers]
        return numbers if numbers.dtype.kind == "U" else numbers.astype(data["dtype"] or "int64")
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
        case ".gz":
            file.write_bytes(gzip.compress(pickle.dumps(first if is_one else arrays), 1, mtime=0))
        case ".off":
            file.write_text(_mesh(first.reshape(-1, 3)))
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
            widths = {key: each.shape[1] for key, each in zip(arrays, columns, strict=True)}
            names = (f"{key}{at}" if width > 1 else key for key, width in widths.items() for at in range(width))
            numpy.savetxt(file, table, "%s", separator, header="" if is_one else separator.join(names), comments="")


def _mesh(points: Any) -> str:
    """In Geomview's format, as one strip of triangles."""
    faces = [f"3 {at} {at + 1} {at + 2}" for at in range(len(points) - 2)]
    corners = [" ".join(f"{each:.6f}" for each in point) for point in points]
    return "\n".join(["OFF", f"{len(corners)} {len(faces)} 0", *corners, *faces, ""])
