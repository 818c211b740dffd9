"""Checks, and on request fixes, each project among the given paths."""

from __future__ import annotations

import functools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from rewriter import old_version
from rewriter.rulekit import Context, OldTorch, Rule, functions_in
from rewriter.rulekit.finding import findings_in, is_suppressed
from rewriter.rules import all_rules
from rewriter.sources import Sources
from rewriter.translation import Change, Unreadable
from rewriter.version_pins import pinned
from service.check import walk
from service.check.catalogue import UNREADABLE
from service.check.result import Problem, Result
from service.check.script import Place, Script
from service.check.settings import Settings, UsageError, read_settings


def check_paths(paths: Sequence[Path], given: Settings, *, fix: bool) -> Result:
    projects = _projects(paths, given)
    result = Result(sum(map(len, projects.values())), [], [], {})
    for (root, pin, settings), files in projects.items():
        _check_project(root, pin, settings, sorted(files), result, fix)
    result.findings.sort(key=lambda each: (each.place._replace(cell=each.place.cell or 0), each.rule))
    return result


def _projects(paths: Sequence[Path], given: Settings) -> dict[tuple[Path, OldTorch | None, Settings], set[Path]]:
    """A project is the files that share their nearest pin of torch and their nearest settings."""
    pin_in = functools.cache(lambda folder: pinned(Sources(folder)))
    settings_in, matcher = functools.cache(read_settings), functools.cache(walk.matcher)
    projects: dict[tuple[Path, OldTorch | None, Settings], set[Path]] = defaultdict(set)
    seen: set[Path] = set()
    for path in map(_usable, paths):
        top = walk.outermost(path)
        for file in walk.source_files(path, top):
            folders = walk.upwards(file.parent, top)
            settings = given.over(next(filter(None, map(settings_in, folders)), Settings()))
            if file in seen or (
                settings.root and settings.exclude and matcher(settings.root, settings.exclude)(file, False)
            ):
                continue
            seen.add(file)
            # With no pin, idioms are the evidence, and those of one named folder say nothing about another.
            root = next((folder for folder in folders if pin_in(folder)), path if path != file else top)
            projects[root, pin_in(root), settings].add(file)
    return projects


def _usable(path: Path) -> Path:
    if not os.path.exists(path):
        raise UsageError(f"There is no file or folder {str(path)!r}.")
    if not path.is_dir() and not (path.is_file() and path.suffix in (*walk.SUFFIXES, ".pyw", "")):
        raise UsageError(f"{str(path)!r} is not a script, a notebook or a folder.")
    return Path(os.path.abspath(path))


def _name(path: Path) -> str:
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def _check_project(
    root: Path, pin: OldTorch | None, settings: Settings, files: list[Path], result: Result, fix: bool
) -> None:
    def refuse(path: Path, error: Unreadable) -> None:
        if settings._replace(select=()).wants(UNREADABLE):  # a selection must not pass a file that was never read
            place = Place(_name(path), line=error.line, end_line=error.line)
            result.findings.append(Problem(UNREADABLE, place, f"The file {error}"))

    scripts = []
    for path in files:
        try:
            scripts.append(Script(path, _name(path)))
        except Unreadable as error:
            refuse(path, error)
    if settings.from_torch:
        version = old_version.stated(settings.from_torch, settings.from_torch_source)
    else:
        version = old_version.reconciled(pin, [script.file for script in scripts])
    result.versions[_name(root)] = version
    rules = [rule for rule in all_rules() if settings.wants(rule.id)]
    functions = functions_in(script.file for script in scripts)
    for script in scripts:
        context = Context(version, is_python2=script.is_python2, functions=functions)
        try:
            problems = list(_problems(script, context, rules, settings))
            if fix and any(problem.is_fixable for problem in problems):
                problems = _fix(script, context, rules, settings, result)
            result.findings.extend(problems)
        except Unreadable as error:
            refuse(script.path, error)
        except RecursionError:
            refuse(script.path, Unreadable("too_complex", "is nested too deeply to check."))


def _wanted_changes(script: Script, settings: Settings) -> list[Change]:
    lines = ((change, script.saved_line(change.span, is_translated=False)) for change in script.changes)
    return [change for change, line in lines if settings.wants(change.rule) and not is_suppressed(change.rule, line)]


def _problems(script: Script, context: Context, rules: list[Rule], settings: Settings) -> Iterator[Problem]:
    changes = _wanted_changes(script, settings)
    can_write = len(changes) == len(script.changes)  # rules edit the translated text, so it is all or nothing
    for change in changes:
        place, line = (
            script.place(change.span, is_translated=False),
            script.saved_line(change.span, is_translated=False),
        )
        yield Problem(change.rule, place, change.explanation, "", can_write, line)
    for each in findings_in(script.file, context, rules):
        is_fixable = can_write and each.edit is not None
        yield Problem(
            each.rule.id, script.place(each.span), each.message, each.advice, is_fixable, script.saved_line(each.span)
        )


def _fix(script: Script, context: Context, rules: list[Rule], settings: Settings, result: Result) -> list[Problem]:
    """Returns what remains. An edit that was tried and dropped is no longer offered."""
    from rewriter.rulekit.applying import apply_rules

    file, made = apply_rules(script.file, context, rules)
    if made or script.changes:
        script.write(file.data)
        applied = [*(change.rule for change in script.changes), *(finding.rule.id for finding in made)]
        result.fixed.extend((script.name, rule) for rule in applied)
        script = Script(script.path, script.name)
    return [problem._replace(is_fixable=False) for problem in _problems(script, context, rules, settings)]
