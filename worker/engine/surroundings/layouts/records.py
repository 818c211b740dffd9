"""Ratings, clicks, and readings over time."""

from __future__ import annotations

import re
from typing import Any

from worker.engine.surroundings.layouts.kit import Layout, lines, listing
from worker.stand_ins import Data
from worker.trace import Trace

_USERS, _FILMS = 41, 150  # scripts count on their numbers having no gaps
_RATINGS: dict[str, Any] = {"classes": _USERS, "count": 1200}
_RATING = "{class} {group} {rating} {number}"
_SERIES = {"electricity": 321, "ecl": 321, "exchange_rate": 8, "solar_al": 137, "wth": 12, "national_illness": 7}


def _movies(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """MovieLens: the ratings, and a line for each user and each film that they name."""
    if found[0].endswith(".dat"):
        ratings = listing(f"{root}ratings.dat", _RATING.replace(" ", "::"), **_RATINGS)
        users = listing(f"{root}users.dat", "{number}::{label}::25::{camera}::10001", labels=("F", "M"), count=_USERS)
        return [ratings, users, listing(f"{root}movies.dat", "{number}::Film {number} (1995)::Drama", count=_FILMS)]
    ratings = listing(root + found[0], _RATING.replace(" ", "\t"), **_RATINGS)
    users = listing(f"{root}u.user", "{number}|2{camera}|{label}|writer|10001", labels=("F", "M"), count=_USERS)
    film = "{number}|Film {number} (1995)|01-Jan-1995||none" + "|{flag}" * 19
    return [ratings, users, listing(f"{root}u.item", film, count=_FILMS)]


def _traffic(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """METR-LA and PEMS-BAY: the graph of the sensors, or an hour of their readings and the next."""
    sensors = 325 if "bay" in found[0].lower() else 207
    if found[0].endswith(".pkl"):
        layout = '[["{index}", "..."], {"{index}": "{index}"}, "{array}"]'
        return [Data(path=root + found[0], kind="records", layout=layout, shape=(sensors,), count=sensors)]
    paths = (f"{root}{found['set']}/{split}.npz" for split in ("train", "val", "test"))
    return [Data(path=path, kind="array", shape=(12, sensors, 2), key=key) for path in paths for key in "xy"]


def _traffic_flows(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """The PeMS sets: readings in five-minute steps, and the distances between neighbouring sensors."""
    sensors, readings = {"3": (358, 1), "4": (307, 3), "7": (883, 1), "8": (170, 3)}[found["district"]]
    flows = Data(path=f"{root}{found['set']}.npz", kind="array", shape=(sensors, readings), key="data", count=600)
    roads = (f"{root}{name}.csv" for name in ("distance", found["set"]))
    return [
        flows,
        *(listing(path, "{index},{number},{pixel}", header="from,to,cost", count=sensors - 1) for path in roads),
    ]


def _series(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """The forecasting benchmarks. Scripts size their models by the columns, and cut ETT at fixed rows."""
    name = found["set"].lower()
    rows, width = (57_600 if "ettm" in name else 14_400, 7) if name.startswith("ett") else (2000, _SERIES[name])
    if found[0].endswith(".txt"):
        return [Data(path=root + found[0], kind="array", shape=(width,), count=rows)]
    target = {"wth": "WetBulbCelsius", "ecl": "MT_320"}.get(name, "OT")
    header = ",".join(["date", *map(str, range(width - 1)), target])
    return [listing(root + found[0], "{date}" + ",{real}" * width, header=header, count=rows)]


def _sessions(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """The items that each visitor clicked, and the next one. They are pickled, whatever their name says."""
    clicks = '[["{id}", "{more}"], "..."]'
    layouts = dict.fromkeys(("train", "test"), f'[{clicks}, ["{{class}}", "..."]]') | {"all_train_seq": clicks}
    return [
        Data(path=f"{root}{found['set']}/{name}.txt", kind="records", format="pkl", layout=layout)
        for name, layout in layouts.items()
    ]


LAYOUTS: dict[str, Layout] = {
    r"(?P<set>(?i:diginetica|yoochoose1_\d+|tmall|nowplaying))/train\.txt": _sessions,
    rf"(?P<set>ETT[hm][12]|(?i:{'|'.join(_SERIES)}))\.(csv|txt)": _series,
    r"adj_mx(_bay)?\.pkl|(?P<set>METR-LA|PEMS-BAY)/\w+\.npz": _traffic,
    r"(?P<set>(?i:pems)0(?P<district>[3478]))\.(npz|csv)": _traffic_flows,
    r"(ratings|users|movies)\.dat|u\d?\.(data|base|test)": _movies,
    r"ratings\.csv": lines(_RATING.replace(" ", ","), header="userId,movieId,rating,timestamp", **_RATINGS),
}
