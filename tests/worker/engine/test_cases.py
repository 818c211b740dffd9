"""Whole projects with known answers. Patches are held to the independent judge."""

import tomllib
from pathlib import Path

import pytest

from tests.generated import projects
from worker.task_spec import TaskSpec

FOLDER = Path(__file__).parents[2] / "cases"
SPECS = {file.parent.name: tomllib.loads(file.read_text()) for file in sorted(FOLDER.glob("*/case.toml"))}
CASES = {name: spec for name, spec in SPECS.items() if spec["family"] != "legacy-api"}


def expecting(outcome):
    return [name for name, spec in CASES.items() if spec["expect"] == outcome]


def diffs(kind):
    return [f"{name}/{kind}/{diff.name}" for name in CASES for diff in sorted((FOLDER / name / kind).glob("*.diff"))]


def files_of(name):
    return projects.read(FOLDER / name / "project")


def mend(workshop, name, patch=None):
    spec = CASES[name]
    return workshop.mend(FOLDER / name / "project", TaskSpec(spec["entry"], tuple(spec.get("args", ())), patch))


def train(judge, name, patch):
    files, spec = files_of(name), CASES[name]
    start = (
        f"import runpy, sys\nsys.argv += {spec.get('args', [])}\nrunpy.run_path({spec['entry']!r}, run_name='__main__')"
    )
    return judge.run({**projects.patched(files, patch), "start.py": start}, "start.py")


@pytest.mark.parametrize("name", expecting("fix"))
def test_the_patch_trains_like_a_right_answer(workshop, judge, name):
    report = mend(workshop, name)
    assert report.verdict == "verified", report.reason
    assert report.hazards and all(edit.reached for edit in report.edits)
    assert {edit.fidelity for edit in report.edits} <= {"exact"} or not CASES[name]["exact"]
    repaired = train(judge, name, report.patch_bytes())
    answers = (train(judge, name, diff.read_bytes()) for diff in sorted((FOLDER / name / "right").glob("*.diff")))
    assert any(map(repaired.trains_like, answers)), report.patch


@pytest.mark.parametrize("name", expecting("clean"))
def test_a_healthy_project_is_left_alone(workshop, name):
    report = mend(workshop, name)
    assert (report.verdict, report.patch, report.hazards) == ("clean", "", [])


@pytest.mark.parametrize(
    ("name", "verdict", "code"),
    [
        ("unfixable-diverges-after-repair", "unverified", "loss_not_finite"),
        ("unfixable-shape-bug", "failed", "script_error"),
        ("unfixable-shape-bug-behind-inplace", "unverified", "script_error"),
    ],
)
def test_an_unfixable_project_gets_its_reason_and_no_patch(workshop, name, verdict, code):
    report = mend(workshop, name)
    assert (report.verdict, report.reason_code, report.patch) == (verdict, code, "")
    assert "train.py:" in report.reason
    assert bool(report.candidate) == (verdict == "unverified")


@pytest.mark.parametrize("diff", [diff for diff in diffs("wrong") if not diff.startswith("unfixable")])
def test_a_wrong_repair_is_rejected(workshop, diff):
    report = mend(workshop, diff.partition("/")[0], (FOLDER / diff).read_bytes())
    assert (report.verdict, report.patch) == ("rejected", ""), report.reason


@pytest.mark.parametrize("diff", [diff for diff in diffs("right") if "fresh" in diff or "recompute" in diff][::2])
def test_a_repair_that_changes_the_mathematics_on_purpose_is_accepted(workshop, diff):
    report = mend(workshop, diff.partition("/")[0], (FOLDER / diff).read_bytes())
    assert report.verdict == "verified", report.reason
    assert {edit.fidelity for edit in report.edits} == {"intended"}
