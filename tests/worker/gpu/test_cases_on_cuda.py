"""The cases again, with every tensor on the GPU. The judge trains each patch on the CPU."""

import pytest

from tests.generated import projects
from tests.worker.engine.test_cases import CASES, FOLDER, diffs, expecting, files_of, train
from worker.task_spec import TaskSpec

pytestmark = pytest.mark.gpu

MOVES = {
    "import torch\n": "import torch; torch.set_default_device('cuda')\n",
    "shuffle=True": "shuffle=True, generator=torch.Generator('cuda')",
    "torch.from_numpy(": "torch.asarray(",
    "[0].numpy()": "[0].cpu().numpy()",
    'device: str = "cpu"': 'device: str = "cuda"',
}


def moved(files, moves=MOVES):
    for old, new in moves.items():
        files = {path: text.replace(old, new) for path, text in files.items()}
    return files


def mend(workshop, name, diff=None):
    spec, files = CASES[name], files_of(name)
    patch = diff and projects.diff(moved(files), moved(projects.patched(files, (FOLDER / diff).read_bytes())))
    with projects.on_disk(moved(files)) as folder:
        report = workshop.mend(folder, TaskSpec(spec["entry"], tuple(spec.get("args", ())), patch))
    assert report.environment.device == "cuda", report.reason
    return report


@pytest.mark.parametrize("name", expecting("fix"))
def test_the_patch_trains_like_a_right_answer(workshop, judge, name):
    report = mend(workshop, name)
    assert report.verdict == "verified", report.reason
    files = files_of(name)
    back = moved(projects.patched(moved(files), report.patch_bytes()), {new: old for old, new in MOVES.items()})
    repaired = train(judge, name, projects.diff(files, back))
    answers = (train(judge, name, diff.read_bytes()) for diff in sorted((FOLDER / name / "right").glob("*.diff")))
    assert any(map(repaired.trains_like, answers)), report.patch


@pytest.mark.parametrize("name", expecting("clean"))
def test_a_healthy_project_is_left_alone(workshop, name):
    report = mend(workshop, name)
    assert report.verdict == "clean", report.reason


@pytest.mark.parametrize("diff", [diff for diff in diffs("wrong") if not diff.startswith("unfixable")])
def test_a_wrong_repair_is_rejected(workshop, diff):
    report = mend(workshop, diff.partition("/")[0], diff)
    assert report.verdict == "rejected", report.reason


@pytest.mark.parametrize("diff", [diff for diff in diffs("right") if not diff.startswith("unfixable")])
def test_a_right_repair_is_accepted(workshop, diff):
    report = mend(workshop, diff.partition("/")[0], diff)
    assert report.verdict == "verified", report.reason
