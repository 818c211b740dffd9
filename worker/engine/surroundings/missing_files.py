"""From the paths that a failed run looked for in vain, to the files that it may have wanted there."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from functools import partial

from rewriter.sources import Sources
from worker.engine.era import files_of
from worker.engine.surroundings import arrays, file_names, layouts, readme
from worker.engine.surroundings.contents import as_it_is_read, files_for, listed_as_they_are_read, wanted
from worker.engine.surroundings.reshaping import changed, in_step, update
from worker.stand_ins import Data, StandIns
from worker.trace import Miss, Trace

MISSES_TRIED = 5
FILES_ONE_BY_ONE = 3  # enough for the three splits of a dataset
LINES_TO_THE_ERROR = 12
FILES_IN_A_NAMED_CLASS, NAMED_CLASSES = 12, 100

_GUESSED_BY_NAME = ("array", "labels", "text", "list", "records", "weights")
_OF_A_MISREAD_NAME = ("ValueError", "IndexError", "AttributeError")
_IN_A_NUMBERED_FOLDER = re.compile(r"/([A-Za-z_]*)\d{2,}/(\*\.\w+)$")
_LISTS_FILES = re.compile(r"listdir|scandir|iterdir|glob\(|walk\(")
_NO_NETWORK = re.compile(
    r"URLError|gaierror|ConnectionError|name resolution|Network is unreachable|offline|\b(wget|curl)\b", re.IGNORECASE
)


def guesses(now: StandIns, given: tuple[Data, ...], trace: Trace, sources: Sources) -> Iterator[StandIns]:
    """The last look comes first: it is the likeliest cause."""
    misses = sorted(trace.misses, key=lambda miss: miss.path in trace.ending.message)[::-1]
    datasets = [data for miss in misses[::-1] for data in layouts.known(miss, trace)]
    if not {data.path for data in datasets} <= {data.path for data in now.data}:
        yield _with(now, given, datasets)
    if generated := _from_its_generator(now, trace, sources):
        yield now.changed(data=(*now.data, generated))
    for miss in (each for each in misses[:1] if each.how == "read"):
        yield from _with_all_its_like(now, given, miss, trace)
    for miss in (each for each in misses if each.how == "glob"):
        yield from _with_every_such_folder(now, given, miss, trace)
    options = [(miss, found) for miss in misses if (found := list(wanted(miss, now, trace, sources)))]
    # Scripts look for a checkpoint to resume from, or a folder to make, and do well without.
    optional = [each for each in options if each[1][0].kind in ("weights", "folder") and not _is_blamed(each[0], trace)]
    needed = [each for each in options if each not in optional]
    together = [found[0] for miss, found in needed if not miss.exists and found[0].kind not in ("weights", "folder")]
    # Files that it only asked about may be a cache, which it would make from those that it went on to read.
    wanted_now = [found[0] for miss, found in needed if miss.how != "check" and found[0] in together]
    if wanted_now and wanted_now != together:
        yield _with(now, given, wanted_now)
    if len(together) > 1:  # paired folders are of no use one by one
        yield _with(now, given, together)
    for miss, found in [*needed[:MISSES_TRIED], *optional[:MISSES_TRIED]]:
        yield from (_with(now, given, arrays.of_file(data, miss, trace, sources)) for data in found)
    if together and now.samples and not trace.clock:  # it may hold thousands of them out
        yield _with(now, given, together).changed(samples=None)
    # A script may pass over a folder that is not there, and then find that it has no data.
    passed_over = [miss for miss, found in options if miss.how == "check" and found[0].kind == "folder"]
    for depth in ("", "*/") if passed_over and not trace.clock and trace.ending.error != "RuntimeError" else ():
        yield _with(now, given, [files_for(f"{miss.path}/{depth}*.png", trace) for miss in passed_over[:MISSES_TRIED]])


def is_one_of_a_set(now: StandIns, given: tuple[Data, ...], trace: Trace) -> bool:
    """Whether one more guess may supply all the files that are still missing."""
    alike = (
        each for miss in trace.misses if miss.how == "read" for each in _with_all_its_like(now, given, miss, trace)
    )
    return any(layouts.known(miss, trace) for miss in trace.misses) or next(alike, None) is not None


def _with_all_its_like(now: StandIns, given: tuple[Data, ...], miss: Miss, trace: Trace) -> Iterator[StandIns]:
    """A script that reads one file after another on one line may know hundreds by name."""
    suffix, reader = posixpath.splitext(miss.path)[1], trace.innermost(miss.site)
    read = [data for data in now.data if data not in given and data.path in trace.readers and "*" not in data.path]
    read = [data for data in read if data.path.endswith(suffix) and trace.innermost(trace.readers[data.path]) == reader]
    shared = posixpath.commonprefix([miss.path, *(data.path for data in read)]).rpartition("/")[0]
    if len({data.path for data in read}) >= FILES_ONE_BY_ONE and suffix and shared:
        fields = {"path": f"{shared}/**/*{suffix}", "whole": True}
        pattern = [data.model_copy(update=fields) for data in read if data.path == read[-1].path]
        yield now.changed(data=(*(data for data in now.data if data not in read), *pattern))
    for old in (data for data in now.data if data.whole and data not in given and data.path.endswith(suffix)):
        if shared := posixpath.commonprefix([miss.path, old.path]).rpartition("/")[0]:  # the next folder of them
            fields = {"path": f"{shared}/**/*{suffix}"}
            yield now.changed(data=tuple(x.model_copy(update=fields) if x.path == old.path else x for x in now.data))


def _with_every_such_folder(now: StandIns, given: tuple[Data, ...], miss: Miss, trace: Trace) -> Iterator[StandIns]:
    """A script that has read one numbered folder, and finds the next empty, may know hundreds of classes by name."""
    for old in (
        data for data in now.data if data not in given and data.kind == "images" and data.path in trace.readers
    ):
        read, missed = (_IN_A_NUMBERED_FOLDER.search(path) for path in (old.path, miss.path))
        shared = posixpath.commonprefix([miss.path, old.path]).rpartition("/")[0]
        if read and missed and read[0] != missed[0] and read.groups() == missed.groups() and shared:
            path = f"{shared}/**/{read[2]}"
            yield changed(now, [old], partial(update, path=path, count=FILES_IN_A_NAMED_CLASS, classes=NAMED_CLASSES))


def _from_its_generator(now: StandIns, trace: Trace, sources: Sources) -> Data | None:
    lacks = [miss for miss in trace.misses if miss.how in ("read", "checkpoint")]
    lacks = [miss for miss in lacks if miss.path in trace.ending.message]
    is_first_try = lacks and not trace.clock and not any(data.kind == "generated" for data in now.data)
    command = readme.that_generates_data(sources, set(trace.lines)) if is_first_try else None
    return Data(path=lacks[-1].path, kind="generated", line=command) if command else None


def with_its_output_folder(now: StandIns, trace: Trace) -> StandIns:
    """Where the error names a folder that the script could not write to."""
    named = [miss.path for miss in trace.misses if miss.how == "write" and miss.path in trace.ending.message]
    return now.changed(data=tuple(dict.fromkeys([*now.data, *(Data(path=path, kind="folder") for path in named[-1:])])))


def as_they_are_read(now: StandIns, given: tuple[Data, ...], trace: Trace, sources: Sources) -> Iterator[StandIns]:
    """For files that were made up by their names alone, before the script had opened them."""
    for path, site in list(trace.readers.items())[::-1][:MISSES_TRIED] if not trace.clock else ():
        made = [data for data in now.data if data.path == path]
        if made and made[0] not in given and made[0].kind in _GUESSED_BY_NAME and "*" not in posixpath.basename(path):
            for reader in dict.fromkeys([site, trace.last_readers.get(path, site)]):  # the first may only count lines
                yield from (_with(now, given, [data]) for data in as_it_is_read(path, reader, trace, sources))
        elif made and made[0] not in given and "**" not in path and "*." in path:
            for data in listed_as_they_are_read(made[0], site, trace, sources):
                yield now.changed(data=(*(each for each in now.data if each not in made), data))


def with_other_names(now: StandIns, given: tuple[Data, ...], trace: Trace, sources: Sources) -> Iterator[StandIns]:
    """For all listed files at once, and then for those that the script passed over."""
    listed = [data for data in now.data if data not in given and "/*." in data.path and "**" not in data.path]
    listed = [data for data in listed if data.name == Data.model_fields["name"].default]
    if trace.clock or trace.side or not listed:
        return
    failing = [span.path for span in trace.stack(trace.ending.site)[::-1]]
    listing = [path for path in trace.lines if _LISTS_FILES.search("".join(sources.lines(path)))]
    files = files_of(sources, [path for path in dict.fromkeys([*failing, *listing]) if path in listing])
    unread = [data for data in listed if f"data:{data.path}" not in trace.stand_ins]
    for chosen in (listed, unread, [data for data in listed if data.kind == "masks"]):
        yield from in_step(now, chosen, partial(file_names.renamed, files=files))


def with_other_names_in_lists(
    now: StandIns, given: tuple[Data, ...], trace: Trace, sources: Sources
) -> Iterator[StandIns]:
    lists = [data for data in now.data if data not in given and data.kind == "list" and "{name}." in data.line]
    if trace.clock or trace.side or trace.ending.error not in _OF_A_MISREAD_NAME:
        return
    files = files_of(sources, [span.path for span in trace.ended_at])
    yield from in_step(now, lists, partial(file_names.relisted, files=files))


def lacks_a_network(trace: Trace) -> bool:
    return bool(_NO_NETWORK.search(f"{trace.ending.error} {trace.ending.message}"))


def _is_blamed(miss: Miss, trace: Trace) -> bool:
    """Whether the error names the path, or is raised just below the look."""
    looked, failed = trace.innermost(miss.site), trace.ended_at
    is_near = any(a.path == b.path and 0 <= b.line - a.line <= LINES_TO_THE_ERROR for a in looked for b in failed)
    return is_near or miss.path in trace.ending.message


def _with(now: StandIns, given: tuple[Data, ...], additions: list[Data]) -> StandIns:
    """Files that turn out to be folders make way for what lies within them."""

    def is_replaced(old: Data) -> bool:
        folder = posixpath.dirname(old.path)
        deeper = "*" in posixpath.basename(old.path) and any(new.path.startswith(f"{folder}/*/") for new in additions)
        return old not in given and (deeper or any(_covers(new, old) for new in additions))

    kept = [old for old in now.data if not is_replaced(old)]
    is_listed = any("**" in new.path for new in additions)  # and such a list is as long as the real dataset
    return now.changed(data=tuple(dict.fromkeys([*kept, *additions])), short_epochs=now.short_epochs or is_listed)


def _covers(new: Data, old: Data) -> bool:
    folder, is_deep, name = new.path.partition("**")
    is_within = bool(is_deep) and "**" in old.path and old.path.startswith(folder) and old.path.endswith(name)
    return old.path == new.path or is_within
