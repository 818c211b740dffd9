"""Scripts that only start the real trainer."""

import textwrap

import pytest

from tests.generated import projects
from tests.scripts import mend
from tests.worker.stand_ins.repos import assert_repaired, with_own_data

TRAINER = with_own_data("import sys\nassert sys.argv[1:] == ['--name', 'a b'] and os.environ['STAGE'] == 'one'")
BY_SUBPROCESS = """\
import os, subprocess, sys
subprocess.call([sys.executable, "count.py"], cwd="src")
subprocess.call([sys.executable, "main.py", "--name", "a b"], cwd="src", env={**os.environ, "STAGE": "one"})
"""
BY_SHELL = """\
import os
os.environ["STAGE"] = "one"
os.system(f"python {os.path.abspath('src/main.py')} --name 'a b' > log.txt")
"""


def project(launcher):
    return {"train.py": launcher, "src/main.py": TRAINER, "src/count.py": "print(1)\n"}


@pytest.mark.parametrize("launcher", [BY_SUBPROCESS, BY_SHELL])
def test_the_trainer_is_mended_with_the_arguments_that_it_was_given(workshop, launcher):
    report = mend(workshop, project(launcher))
    assert_repaired(report)
    assert report.entry == "src/main.py" and any("train.py only starts" in each for each in report.caveats)


@pytest.mark.parametrize(("name", "verdict"), [("a b", "verified"), ("other", "unverified")])
def test_a_patch_is_judged_only_if_it_leaves_the_launcher(workshop, name, verdict):
    files = project(BY_SUBPROCESS)
    patched = {**project(BY_SUBPROCESS.replace("a b", name)), "src/main.py": TRAINER.replace("h *= 2", "h = h * 2")}
    assert mend(workshop, files, patch=projects.diff(files, patched)).verdict == verdict


def test_launchers_that_start_each_other_never_train(workshop):
    again = "import os\nif 'IN' not in os.environ:\n    os.system('IN=1 python train.py')\n"
    assert mend(workshop, again).reason_code == "never_trains"


def test_a_launcher_that_starts_one_trainer_for_each_gpu_finds_one(workshop):
    launcher = "import torch\nfor _ in range(torch.cuda.device_count()):\n" + textwrap.indent(BY_SHELL, "    ")
    assert_repaired(mend(workshop, project(launcher)))
