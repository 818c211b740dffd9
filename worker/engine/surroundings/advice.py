"""Adds to a reason what the stand-ins have to do with it, and the exact lines that would get the run going."""

from __future__ import annotations

import json
import os
import re
import shlex
from pathlib import Path, PurePosixPath

from worker.checks.runs import Problem
from worker.engine.outcome import Outcome
from worker.engine.runner import Runner
from worker.engine.surroundings import contents, examples, missing_files, own_bugs, readers, readme, variables
from worker.report import ReasonCode
from worker.stand_in_kinds import kind_of
from worker.stand_ins import Data, StandIns
from worker.trace import Miss, Trace

_ENDED = (ReasonCode.SCRIPT_ERROR, ReasonCode.EXITED_EARLY, ReasonCode.NEVER_TRAINS)
_MAY_LIE_IN_THE_DATA = (ReasonCode.LOSS_NOT_FINITE, ReasonCode.LOSS_UNDECIDED, ReasonCode.OUT_OF_MEMORY)
_WANTS_ARGUMENTS = re.compile(r"^usage:|^Usage:|Missing (option|argument)|sys\.argv\[\w+\]", re.MULTILINE)
_USAGE = re.compile(r"^usage: \S+ (.*(?:\n[ \t]+.*)*)", re.MULTILINE)
_OF_THE_HUB = re.compile(r"huggingface\.co|^Unrecognized model in|^Repo id must")
_OF_TENSORFLOW_1 = re.compile(r"\.contrib\.|\bread_data_sets\(")
_RAISES = re.compile(r"(^|:)\s*raise \w+\(|^\s*assert .*(exists|isfile|isdir)\(")
_LACKS_A_SIMULATOR = ("DependencyNotInstalled", "NameNotFound", "NamespaceNotFound")  # Gym's errors
_DONE_WITHOUT = (".ini", ".cfg", ".tar", ".pth", ".ckpt")  # settings, and checkpoints to resume from
_FILES_SHOWN = 4
_POINTER = b"version https://git-lfs"
_BRING_DATA = "Put a few real files in the project, or mount them with `--dataset`"


def advised(problem: Problem, outcome: Outcome, runner: Runner) -> Problem:
    trace = outcome.plain if outcome.plain and not outcome.plain.ending.well else outcome.trace
    if trace is None:
        return problem
    cause = problem.cause or problem.reason
    if problem.code == ReasonCode.TIMED_OUT and runner.stand_ins.worker and trace.losses and not trace.clock:
        return problem._replace(
            reason=f"The worker waits at {trace.where(trace.ending.site)}, after a backward pass. It ran alone, and "
            "gradmend cannot follow updates that another process makes. Name an entry that trains in one process."
        )
    if problem.code == ReasonCode.TIMED_OUT:
        searching = f" It may be searching the synthetic data for what only real data has. {_BRING_DATA}."
        doubt = searching if trace.has_made_up_data and not trace.clock else ""
        seconds = min(3 * runner.limits.run_seconds, runner.limits.job_seconds)
        longer = f"\nrun-seconds = {seconds:g}" if runner.time_spent < 1 else ""  # longer runs make a longer job
        lines = f"[budget]\nbatch-size = 2{longer}"
        return problem._replace(reason=f"{problem.reason}{doubt} In gradmend.toml:\n\n{lines}")
    if problem.code == ReasonCode.LOSS_NOT_FINITE and outcome.doubts:
        return problem._replace(reason=f"{problem.reason} The candidate may be the cause. {outcome.doubts[0]}")
    if problem.code in _MAY_LIE_IN_THE_DATA and trace.has_made_up_data:
        return problem._replace(reason=f"{problem.reason} The synthetic data may be the cause. {_BRING_DATA}.")
    if problem.code == ReasonCode.MISSING_PACKAGE and "No module named 'pkg_resources'" in cause:
        return problem._replace(reason=f"{cause} setuptools has dropped that module: install `setuptools<81` too.")
    if "'tensorflow" in cause and _OF_TENSORFLOW_1.search(readers.failing_code(trace, outcome.sources)):
        why = "That part ended with TensorFlow 1, which does not install on this Python."
        return problem._replace(reason=f"{cause} {why} Replace it, as `HParams` with `argparse.Namespace`.")
    if problem.code == ReasonCode.MISSING_PACKAGE and (advice := _import_path_advice(runner, outcome, trace)):
        return problem._replace(reason=f"{cause} {advice}")
    if problem.code not in _ENDED:
        return problem
    if trace.ending.message.endswith("object has no attribute 'module'"):
        advice = (
            "Only a model in `DataParallel` has it, and this one was not wrapped. "
            "Give the script the arguments that you use on a GPU: it does not need one here."
        )
        return problem._replace(reason=f"{cause} {advice}")
    if bug := own_bugs.described(trace, outcome.sources, runner.paths):
        return problem._replace(reason=f"{cause} {bug}, so it fails on any torch. Mend it first.")
    if advice := _advice_of_a_rule(outcome, trace):
        return problem._replace(reason=f"{cause} {advice}")
    if not trace.clock and _WANTS_ARGUMENTS.search(trace.output + trace.ending.traceback):
        return problem._replace(reason=f"{cause} {_arguments_advice(runner, outcome.sources.root, trace)}")
    if trace.ending.error == "KeyError" and (names := variables.lacking(trace, outcome.sources)):
        advice = f'It needs the environment variable {names[0]}. In gradmend.toml:\n\nenv = {{ {names[0]} = "VALUE" }}'
        return problem._replace(reason=f"{cause} {advice}")
    if trace.ending.error == "KeyError" and readers.fails_just_after("gethostname", trace, outcome.sources):
        advice = f"It looks its settings up by the machine's name. Add an entry for {trace.ending.message}."
        return problem._replace(reason=f"{cause} {advice}")
    if trace.ending.error == "IsADirectoryError" and not trace.clock:
        return problem._replace(reason=f"{cause} It wants a file there. Name one with the script's arguments.")
    if trace.ending.error in _LACKS_A_SIMULATOR:
        advice = "Install its simulator, name an environment that has it (`--python`), or give the script another task."
        return Problem(ReasonCode.MISSING_PACKAGE, f"{cause} {advice}")
    if re.search("OpenGL|OSMesa", trace.ending.message):
        advice = "It renders, and runs have no display. Install OSMesa (Debian's `libosmesa6`) where gradmend runs."
        return Problem(ReasonCode.MISSING_PACKAGE, f"{cause} {advice}")
    if _OF_THE_HUB.search(trace.ending.message):
        advice = (
            "Runs have no network, and gradmend has no stand-in for this model. Put its folder in the project, or "
            "have it in the cache at `huggingface/hub` under GRADMEND_WEIGHTS_DIR."
        )
        return problem._replace(reason=f"{cause} {advice}")
    if missing_files.lacks_a_network(trace):
        advice = "Runs have no network. Put what it downloads in the project, or mount it with `--dataset`."
        return problem._replace(reason=f"{cause} {advice}")
    if trace.ending.is_about_an_interface:
        advice = " If another package than torch has changed, name an environment with its old version (`--python`)."
        return problem._replace(reason=problem.reason + ("" if "torch" in trace.ending.message else advice))
    return (
        _about_files(problem, cause, trace, outcome, runner)
        or _about_a_refusal(problem, cause, trace, outcome)
        or _about_others(problem, cause, trace)
    )


def _advice_of_a_rule(outcome: Outcome, trace: Trace) -> str | None:
    """One that knows the failing line, and has no edit for it."""
    if outcome.era is None or not trace.ending.is_about_an_interface:
        return None
    lines = {(span.path, span.line) for span in trace.ended_at}
    findings = outcome.era.findings(outcome.sources, outcome.era.context(trace))
    known = (each for each in findings if each.span[:2] in lines and each.rule.effect == "error" and not each.edit)
    return next((f"{each.message} {each.advice}" for each in known), None)


def _about_a_refusal(problem: Problem, cause: str, trace: Trace, outcome: Outcome) -> Problem | None:
    """The project's own check of its input, before anything ran that a stand-in could have spoilt."""
    lines = [outcome.sources.line(span.path, span.line) for span in trace.ended_at]
    if trace.losses or trace.has_made_up_data or not any(_RAISES.search(line) for line in lines):
        return None
    advice = "The script raises this itself, before it trains. Give it the arguments or files that it asks for."
    return problem._replace(reason=f"{cause} {advice} `--dataset` mounts a folder of data.")


def _about_files(problem: Problem, cause: str, trace: Trace, outcome: Outcome, runner: Runner) -> Problem | None:
    now, directory = runner.stand_ins, runner.setup.command.directory
    prepare = 'prepare = "python make_data.py"  # if a command of yours makes the files'
    if command := readme.that_makes_data(outcome.sources.root, runner.spec.entry):
        prepare = f"prepare = {json.dumps(command, ensure_ascii=False)}  # from the README; ask it for a small set"
    if (miss := _named_miss(trace)) and (example := examples.near(miss, outcome.sources.root, directory)):
        copy = json.dumps(shlex.join(["cp", *example]), ensure_ascii=False)
        advice = (
            f"gradmend does not make up settings. Write {miss.path}, perhaps from {example[0]}, or in gradmend.toml:"
        )
        return problem._replace(reason=f"{cause} {advice}\n\nprepare = {copy}")
    if miss and _is_a_pointer(outcome, os.path.join(directory, miss.path)):
        advice = (
            f"The project has only a Git LFS pointer at {miss.path}. Run `git lfs pull`, and give gradmend that copy."
        )
        return problem._replace(reason=f"{cause} {advice}")
    if miss:
        guess = next(contents.wanted(miss, now, trace, outcome.sources), None)
        advice = f"gradmend cannot make up {miss.path}. {_BRING_DATA}, or say how in gradmend.toml:"
        lines = [prepare, *([guess.as_toml()] if guess and guess.kind != "folder" else [])]
        return problem._replace(reason="\n\n".join([f"{cause} {advice}", *lines]))
    used = [
        data for data in now.data if f"data:{data.path}" in trace.stand_ins or f"weights:{data.path}" in trace.stand_ins
    ]
    if trace.clock:  # data that it has trained on is seldom the cause
        return None
    if not used and (empty := _listed_in_vain(now, trace)):
        advice = f"It found no files that it takes in {', '.join(empty[:3])}, and gradmend cannot make them up."
        from_the_readme = f" Or, in gradmend.toml:\n\n{prepare}" if command else ""
        return problem._replace(reason=f"{cause} {advice} {_BRING_DATA}.{from_the_readme}")
    if not used:
        return None
    paths = list(dict.fromkeys(data.path for data in used))
    more = f" and {len(paths) - _FILES_SHOWN} more" if len(paths) > _FILES_SHOWN else ""
    advice = (
        f"The stand-in for {', '.join(paths[:_FILES_SHOWN])}{more} may be the cause, so no edit was made for this. "
        f"{_BRING_DATA}, or correct these lines and put them in gradmend.toml:"
    )
    lines_to_add = [*([prepare] if command else []), *map(Data.as_toml, used[:_FILES_SHOWN])]
    return Problem(ReasonCode.STAND_IN_SUSPECTED, "\n\n".join([f"{cause} {advice}", *lines_to_add]))


def _is_a_pointer(outcome: Outcome, path: str) -> bool:
    return (outcome.sources.read(os.path.normpath(path)) or b"").startswith(_POINTER)


def _named_miss(trace: Trace) -> Miss | None:
    """Also a file that compiled code looked for unseen, as LMDB does."""
    message = trace.ending.message
    if named := next((each for each in trace.misses[::-1] if PurePosixPath(each.path).name in message), None):
        return named
    found = re.match(r"([^\s\0]{1,900}): No such file", message)
    return Miss(how="read", path=found[1], site=trace.ending.site) if found else None


def _listed_in_vain(now: StandIns, trace: Trace) -> list[str]:
    """Folders and patterns that were empty, or of whose made-up files it read none."""
    empty = [miss.path for miss in trace.misses[::-1] if miss.how in ("list", "glob", "classes")]
    empty = [path for path in empty if not path.endswith(_DONE_WITHOUT)]
    passed_over = [data.path.partition("*")[0].rpartition("/")[0] for data in now.data if "*" in data.path]
    return list(dict.fromkeys(filter(None, [*empty, *passed_over])))


def _about_others(problem: Problem, cause: str, trace: Trace) -> Problem:
    said = f"{trace.ending.message} {trace.ending.traceback[-400:]}"
    if "the files that this would come from are missing" in said:
        advice = f"gradmend could not make up what this dataset reads, so no edit was made for this. {_BRING_DATA}."
        return Problem(ReasonCode.STAND_IN_SUSPECTED, f"{cause} {advice}")
    if re.search(r"Inert|NoWeights|stand-in for a logger", said):
        what = "a logger" if "NoWeights" not in said else "missing weights"
        advice = f"The stand-in for {what} is the likely cause, so no edit was made for this. Switch that part off."
        return Problem(ReasonCode.STAND_IN_SUSPECTED, f"{cause} {advice}")
    if used := dict.fromkeys(filter(None, (kind_of(key).suspect for key in trace.stand_ins))):
        advice = f" Rule out the data first. {_BRING_DATA}." if trace.has_made_up_data else ""
        return problem._replace(reason=f"{problem.reason} A stand-in may be the cause: {', '.join(used)}.{advice}")
    return problem


def _import_path_advice(runner: Runner, outcome: Outcome, trace: Trace) -> str | None:
    """No install helps where the project has the module, in several folders."""
    root, module = outcome.sources.root, trace.ending.unimportable
    if not (folders := variables.folders_with(root, module) if module.isidentifier() else set()):
        return None
    nearest = min(folders, key=lambda each: (os.path.relpath(each, root / runner.spec.entry).count("../"), each))
    folder = json.dumps(os.path.relpath(nearest, root / runner.setup.command.directory), ensure_ascii=False)
    return (
        f"The project has a module of that name. Name its folder in gradmend.toml:\n\nenv = {{ PYTHONPATH = {folder} }}"
    )


def _arguments_advice(runner: Runner, root: Path, trace: Trace) -> str:
    script = runner.spec.entry
    complaint = next((line for line in trace.output.splitlines()[::-1] if "error:" in line.lower()), "")
    said = f"It says: {complaint.partition('rror:')[2].strip()[:200].rstrip('.')}. " if complaint else ""
    suggested = readme.with_arguments(root, script)
    if "unrecognized arguments" in complaint and (usage := _USAGE.search(trace.output)):
        said += f"It takes `{' '.join(usage[1].split())[:400]}`. "
        suggested = None  # the README may be where they came from
    source = f"The README runs it as `{suggested}`. " if suggested else ""
    line = json.dumps(suggested or f"python {shlex.quote(script)} ARGUMENTS", ensure_ascii=False)
    return f"{said}{source}Give its arguments after `--`, or in gradmend.toml:\n\nentry = {line}"
