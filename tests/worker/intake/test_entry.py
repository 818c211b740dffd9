import json
from pathlib import Path

import pytest

from worker.intake import Project, resolve_entry
from worker.task_spec import InputRefused

LOOP = "for batch in data:\n    loss(batch).backward()\n"
LIBRARY = "class Net: ...\nclass Solver:\n    def solve(self):\n        self.loss.backward()\n"
CALLER = "if __name__ == '__main__':\n    Solver().solve()\n"


def project(root: Path, files: dict[str, str]) -> Project:
    for name, source in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(source)
    return Project(root, script=None, unpacked=False)


def refusal(given: Project, entry: str | None = None) -> InputRefused:
    with pytest.raises(InputRefused) as caught:
        resolve_entry(given, entry)
    return caught.value


@pytest.mark.parametrize(
    "files",
    [
        pytest.param({"go.py": "print('hello')"}, id="the only file"),
        pytest.param({"go.py": LOOP, "solver.py": LIBRARY}, id="a library is no script"),
        pytest.param({"go.py": "from solver import Solver\n" + CALLER, "solver.py": LIBRARY}, id="through an import"),
        pytest.param(
            {"go.py": "from p import Solver\n" + CALLER, "p/__init__.py": "from .s import *", "p/s.py": LIBRARY},
            id="through a relative import",
        ),
        pytest.param({"go.py": LOOP, "test_go.py": LOOP, "eval.py": LOOP, "tests/a.py": LOOP}, id="side scripts lose"),
        pytest.param(
            {"go.py": LIBRARY + CALLER, "plot.py": "from go import Net\nshow(Net())"}, id="an importer that only plots"
        ),
        pytest.param({"go.py": LOOP, "old.py": "x = = 1\nloss.backward()"}, id="another file is unparsable"),
        pytest.param({"go.py": LOOP, "env/pyvenv.cfg": "", "env/a.py": LOOP, ".git/a.py": LOOP}, id="foreign folders"),
    ],
)
def test_the_one_plausible_trainer_is_found(tmp_path: Path, files: dict[str, str]) -> None:
    assert resolve_entry(project(tmp_path, files), None) == "go.py"


def test_several_trainers_are_listed(tmp_path: Path) -> None:
    refused = refusal(project(tmp_path, {"gan.py": LOOP, "vae/train_and_eval.py": LOOP, "solver.py": LIBRARY}))
    assert (refused.code, refused.choices) == ("entry_ambiguous", ("gan.py", "vae/train_and_eval.py"))
    assert "gan.py, vae/train_and_eval.py" in str(refused)


def test_without_a_trainer_the_scripts_are_listed(tmp_path: Path) -> None:
    refused = refusal(project(tmp_path, {"plot.py": "show()", "solver.py": LIBRARY}))
    assert (refused.code, refused.choices) == ("entry_unknown", ("plot.py",))


def test_a_broken_trainer_is_refused_with_its_line(tmp_path: Path) -> None:
    refused = refusal(project(tmp_path, {"go.py": LOOP + "done(", "solver.py": LIBRARY}))
    assert "'go.py' has a syntax error on line 3" in str(refused)


def test_a_stray_nul_byte_is_refused_with_its_line(tmp_path: Path) -> None:
    given = project(tmp_path, {"go.py": "x = 1\n" * 9 + "# pasted\0\n" + LOOP})
    assert "NUL byte on line 10" in str(refusal(given, "go.py"))


@pytest.mark.parametrize(
    ("name", "source", "code"),
    [
        ("a.py", "return 1", "syntax_error"),
        ("a.py", "# coding: nonsense\nx = 1", "syntax_error"),
        ("a.py", "\n# nothing\n", "empty_file"),
        ("a.py", "\x7fELF\0", "not_python"),
        pytest.param("a.py", "x = 1" + " + 1" * 50_000, "too_complex", id="long sum"),
        pytest.param("a.py", "x = " + "-" * 50_000 + "1", "too_complex", id="deep negation"),
        ("a.txt", "x = 1", "not_python"),
        ("a.ipynb", "{}", "bad_notebook"),
    ],
)
def test_unusable_entries(tmp_path: Path, name: str, source: str, code: str) -> None:
    given = project(tmp_path, {name: source})
    assert refusal(given, name).code == refusal(given).code == code


@pytest.mark.parametrize("entry", ["src/go.py", "./src/go.py", "src\\go.py", "repo/src/go.py"])
def test_an_archive_entry_may_name_the_top_folder(tmp_path: Path, entry: str) -> None:
    root = project(tmp_path / "repo", {"src/go.py": LOOP}).root
    assert resolve_entry(Project(root, None, unpacked=True, top_folder="repo"), entry) == "src/go.py"


def test_a_given_script_is_the_entry_whatever_lies_beside_it(tmp_path: Path) -> None:
    project(tmp_path, {"a.py": LOOP, "b.py": "x = 1"})
    assert resolve_entry(Project(tmp_path, script="b.py", unpacked=False), None) == "b.py"


def test_an_entry_cannot_leave_the_project(tmp_path: Path) -> None:
    project(tmp_path, {"outside.py": LOOP})
    given = project(tmp_path / "repo", {"go.py": LOOP})
    (given.root / "link.py").symlink_to(tmp_path / "outside.py")
    for entry in ("../outside.py", str(tmp_path / "outside.py"), "link.py"):
        assert refusal(given, entry).code == "entry_outside_project"


def test_a_missing_entry_offers_its_namesakes(tmp_path: Path) -> None:
    refused = refusal(project(tmp_path, {"src/go.py": LOOP, "solver.py": LIBRARY}), "go.py")
    assert (refused.code, refused.choices) == ("entry_not_found", ("src/go.py",))


def notebook(*sources: str) -> str:
    return json.dumps({"cells": [{"cell_type": "code", "source": source} for source in sources]})


@pytest.mark.parametrize(
    ("files", "entry"),
    [
        ({"go.py": LOOP + "print 'done'", "solver.py": LIBRARY}, "go.py"),
        ({"go.py": LOOP + "x.cuda(async=True)", "solver.py": LIBRARY}, "go.py"),
        ({"go.ipynb": notebook("%matplotlib inline", LOOP), "solver.py": LIBRARY}, "go.ipynb"),
        ({"demo.ipynb": notebook(LOOP), "tour.ipynb": notebook(LOOP), "go.py": LOOP}, "go.py"),
    ],
)
def test_legacy_scripts_and_notebooks_are_entries(tmp_path: Path, files: dict[str, str], entry: str) -> None:
    assert resolve_entry(project(tmp_path, files), None) == entry


def test_a_notebooks_syntax_error_is_placed_in_its_cell(tmp_path: Path) -> None:
    assert "on line 2 of cell 2" in str(refusal(project(tmp_path, {"a.ipynb": notebook(LOOP, "!ls\na = = 1")})))


def test_an_entry_too_deep_to_edit_is_refused(tmp_path: Path) -> None:
    refused = refusal(project(tmp_path, {"go.py": "a = 1\nb = " + " and ".join("a" * 30_000)}))
    assert (refused.code, "on line 2" in str(refused)) == ("too_complex", True)
