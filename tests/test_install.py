"""What an installed gradmend holds, and what it asks pip for."""

import ast
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
PACKAGES = ("rewriter", "service", "worker")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
USERS_CODE = {"cases", "programs"}


def test_the_wheel_holds_every_file_of_the_packages_and_nothing_else(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}

    files = [path for package in PACKAGES for path in (ROOT / package).rglob("*") if path.is_file()]
    assert held == {path.relative_to(ROOT).as_posix() for path in files if "__pycache__" not in path.parts}
    assert held >= {
        "service/store/migrations/env.py",
        "service/store/migrations/versions/v0003_web.py",
        "service/web/static/style.css",
        "service/web/templates/result/page.html",
        "worker/probe/boot.py",
    }


def imported_by(folder):
    """Nested imports count. The rules' examples and the tests' scripts are strings, and do not."""
    for path in (ROOT / folder).rglob("*.py"):
        if USERS_CODE.isdisjoint(path.relative_to(ROOT).parts):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    yield from (alias.name.partition(".")[0] for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("folders", "extras"), [(PACKAGES, ()), (("benchmarks", "scripts", "tests"), ("dev", "vision"))], ids=["run", "dev"]
)
def test_every_imported_library_is_declared(folders, extras):
    lines = PROJECT["dependencies"] + [line for extra in extras for line in PROJECT["optional-dependencies"][extra]]
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    providers = packages_distributions()
    imported = {name for folder in folders for name in imported_by(folder)}
    libraries = imported - sys.stdlib_module_names - {*PACKAGES, *folders}

    assert {name for name in libraries if declared.isdisjoint(map(canonicalize_name, providers.get(name, ())))} == set()
