"""`gradmend check`, as a user meets it."""

from __future__ import annotations

import gc
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from typer.testing import CliRunner, Result

from service.cli.main import app

ALIAS = "import numpy as np\nkind = np.float\n"
GRID = "import torch.nn.functional as F\ny = F.grid_sample(x, grid)\n"


@pytest.fixture(autouse=True)
def project(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    monkeypatch.chdir(tmp_path)
    threshold = gc.get_threshold()
    yield
    gc.set_threshold(*threshold)
    gc.unfreeze()


def write(files: dict[str, str]) -> None:
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode())


def check(*arguments: str) -> Result:
    return CliRunner().invoke(app, ["check", *arguments], catch_exceptions=False)


def findings(*arguments: str) -> list[dict[str, Any]]:
    return list(json.loads(check(*arguments, "--format", "json").stdout)["findings"])


def found(*arguments: str) -> list[tuple[str, str]]:
    return [(each["path"], each["rule"]) for each in findings(*arguments)]


def test_text_underlines_the_place_and_changes_nothing() -> None:
    write({"train.py": ALIAS})
    result = check("train.py")
    assert result.exit_code == 1
    assert result.stdout.splitlines()[:4] == [
        "train.py:2:8: numpy-aliases (error) [*] `numpy.float` was removed.",
        "    kind = np.float",
        "           ^^^^^^^^",
        "    Use `float`.",
    ]
    assert Path("train.py").read_text() == ALIAS


def test_fix_edits_keeps_the_mode_and_then_passes() -> None:
    write({"我的 项目/train.py": ALIAS})
    script = Path("我的 项目/train.py")
    script.chmod(0o755)
    assert check(".", "--fix").exit_code == 0
    assert script.read_text() == ALIAS.replace("np.float", "float")
    assert script.stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize(
    "arguments", [["missing.py"], ["notes.txt"], [".", "--select", "nonesuch"], [".", "--from-torch", "old"], []]
)
def test_bad_usage_exits_with_2(arguments: list[str]) -> None:
    write({"notes.txt": ""})
    assert check(*arguments).exit_code == 2


@pytest.mark.parametrize(
    "table", ["selekt = []", "select = 'tidy'", "from-torch = 1.10", "ignore = ['x']", "select = ["]
)
def test_bad_settings_name_their_file(table: str) -> None:
    write({"train.py": "", "pyproject.toml": f"[tool.gradmend]\n{table}\n"})
    result = check(".")
    assert result.exit_code == 2
    assert "pyproject.toml" in result.stderr


def test_each_project_has_its_own_old_version() -> None:
    write({f"{name}/src/net.py": GRID for name in ("old", "new", "unknown")})
    write({"old/requirements.txt": "torch==1.0.0", "new/requirements.txt": "torch>=2.1"})
    result = check(".", "--fix")
    assert "old: written for torch 1.0 (from requirements.txt)" in result.stdout
    assert "align_corners=True" in Path("old/src/net.py").read_text()
    assert Path("new/src/net.py").read_text() == Path("unknown/src/net.py").read_text() == GRID
    assert found(".") == [("unknown/src/net.py", "grid-corners")]


def test_options_override_the_settings() -> None:
    write({"a.py": ALIAS, "b.py": GRID, "vendor/c.py": ALIAS})
    write({"pyproject.toml": "[tool.gradmend]\nignore = ['numpy-aliases']\nexclude = ['vendor/']\nfrom-torch = '1.0'"})
    assert found(".") == [("b.py", "grid-corners")]
    assert found(".", "--from-torch", "1.4") == []
    assert found(".", "--ignore", "silent") == []
    assert found("a.py", "b.py", "vendor/c.py", "--select", "numpy-aliases") == [("a.py", "numpy-aliases")]


def test_ignored_files_and_environments_are_skipped_unless_named() -> None:
    write(dict.fromkeys(["src/a.py", "src/runs/b.py", "src/gen_c.py", "src/gen_kept.py", "src/env/d.py"], ALIAS))
    write({".gitignore": "runs/\ngen_*.py\n!\n", "src/.gitignore": "!gen_kept.py", "src/env/pyvenv.cfg": ""})
    assert [path for path, _ in found("src")] == ["src/a.py", "src/gen_kept.py"]
    assert [path for path, _ in found("src/runs", "src/gen_c.py")] == ["src/gen_c.py", "src/runs/b.py"]


def test_an_unreadable_file_does_not_stop_the_rest() -> None:
    write({"a.py": "def (:\n", "b.ipynb": "{", "c.py": "x = " + "(" * 5000, "d.py": "\0", "e.py": ALIAS})
    assert [rule for _, rule in found(".")] == ["unreadable"] * 4 + ["numpy-aliases"]


def test_source_too_deep_for_libcst_is_reported_and_not_edited() -> None:
    code = ALIAS + "total = " + " + ".join(["x"] * 600) + "\n"
    write({"a.py": code})
    assert [(each["rule"], each["fixable"]) for each in findings(".", "--fix")] == [("numpy-aliases", False)]
    assert Path("a.py").read_text() == code


def test_python_2_is_placed_as_saved_and_translated() -> None:
    write({"old.py": "print 'steps', xrange(3)\r\n"})
    assert [(each["rule"], each["column"]) for each in findings(".")][-1] == ("python2-names", 16)
    assert check(".", "--fix").exit_code == 0
    assert Path("old.py").read_bytes() == b"print('steps', range(3))\r\n"


def test_a_file_whose_translation_is_ignored_is_not_written() -> None:
    write({"old.py": "print xrange(3)\n"})
    assert check(".", "--fix", "--ignore", "print-statement").exit_code == 1
    assert Path("old.py").read_text() == "print xrange(3)\n"


def test_a_notebook_is_placed_by_cell_and_edited_in_place() -> None:
    sources = [["%matplotlib inline\n", "import numpy as np"], ["!ls\n", "kind = np.float"]]
    text = json.dumps({"cells": [{"cell_type": "code", "source": lines} for lines in sources], "nbformat": 4}, indent=1)
    write({"train.ipynb": text})
    assert [(each["cell"], each["line"]) for each in findings(".")] == [(2, 2)]
    assert check(".", "--fix").exit_code == 0
    assert Path("train.ipynb").read_text() == text.replace("np.float", "float")


def test_sarif_has_what_code_scanning_needs() -> None:
    write({"my net.py": ALIAS + "kind = np.float\n"})
    (run,) = json.loads(check(".", "--format", "sarif").stdout)["runs"]
    assert run["tool"]["driver"]["rules"][0].keys() >= {"id", "shortDescription", "fullDescription", "help"}
    first, second = run["results"]
    assert first["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20net.py"},
        "region": {"startLine": 2, "startColumn": 8, "endLine": 2, "endColumn": 16},
    }
    assert first["partialFingerprints"] != second["partialFingerprints"]


@pytest.mark.parametrize(("options", "unwanted"), [([], ["torch", "numpy", "libcst"]), (["--fix"], ["torch", "numpy"])])
def test_nothing_is_run_and_torch_is_never_imported(options: list[str], unwanted: list[str]) -> None:
    write({"train.py": "open('ran', 'w')\n" + ALIAS})
    program = "import atexit, sys\natexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
    program += "from service.cli.main import app\napp()"
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-c", program, "check", ".", *options]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "Checked 1 file" in done.stdout
    assert "rewriter.rules" in done.stderr.split()
    assert not set(unwanted) & set(done.stderr.split())
    assert not Path("ran").exists()


def test_a_method_that_another_file_defines_is_not_renamed() -> None:
    use = "pairs = alphabet.iteritems()\n"
    write({"train.py": use})
    assert [each["rule"] for each in findings(".")] == ["python2-names"]
    write({"words.py": "class Alphabet:\n    def iteritems(self): ...\n"})
    check(".", "--fix")
    assert Path("train.py").read_text() == use
