"""Shell scripts as the entry."""

import pytest

from tests.generated import projects
from tests.worker.stand_ins.repos import assert_repaired, with_own_data
from worker.intake import open_project, resolve_entry
from worker.limits import Limits
from worker.task_spec import InputRefused, TaskSpec

TRAINER = with_own_data(
    "import sys\nassert sys.argv[1:] == ['--name', 'a b', '--fold', '3'] and os.environ['STAGE'] == 'one'\n"
    "assert open('../out/note').read() == 'made\\n'"
)
SCRIPT = """\
#!/bin/bash
set -e
source activate old-torch
. scripts/settings.sh
mkdir -p out && echo made > out/note
cd src
python count.py
for fold in $1 4; do
    CUDA_VISIBLE_DEVICES=$fold python3 -u main.py --name "${NAME:-a b}" \\
        --fold $fold 2>&1 | tee log.txt
    rm ../out/note
    sleep 600
done
"""
FILES = {
    "scripts/run.sh": SCRIPT,
    "scripts/settings.sh": "export STAGE=one\n",
    "src/main.py": TRAINER,
    "src/count.py": "print(1)\n",
}


def mend(workshop, files, entry="sh scripts/run.sh 3", **options):
    with projects.on_disk(files) as root:
        entry = resolve_entry(open_project(root, root, Limits()), entry)
        return workshop.mend(root, TaskSpec(entry=entry, **options))


@pytest.mark.parametrize(("entry", "args"), [("bash -x scripts/run.sh 3", ()), ("scripts/run.sh", ("3",))])
def test_its_trainer_is_mended_as_the_script_starts_it(workshop, entry, args):
    report = mend(workshop, FILES, entry, args=args)
    assert_repaired(report)
    assert report.entry == "src/main.py"
    assert any("--fold 3`" in each and "other Python commands were not run" in each for each in report.caveats)


def test_the_preparation_comes_first(workshop):
    files = FILES | {"gradmend.toml": 'prepare = "echo made > first"'}
    files["scripts/run.sh"] = SCRIPT.replace("echo made > out/note", "(cat first || true) > out/note")
    assert_repaired(mend(workshop, files))


def test_a_patch_is_judged_only_if_it_keeps_to_python_files(workshop):
    mended = FILES | {"src/main.py": TRAINER.replace("h *= 2", "h = h * 2")}
    assert mend(workshop, FILES, patch=projects.diff(FILES, mended)).verdict == "verified"
    with pytest.raises(InputRefused, match=r"changes scripts/settings\.sh"):
        mend(workshop, FILES, patch=projects.diff(FILES, mended | {"scripts/settings.sh": "export STAGE=two\n"}))


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo usage: run.sh FOLD; exit 1", r"(?s)starts none of the project's Python scripts.*usage: run\.sh FOLD"),
        ("while true; do python -c 1; done", "starts none"),
        ("echo 'x = 1' >> src/main.py; python src/main.py", r"changes src/main\.py before it trains"),
    ],
)
def test_a_script_that_cannot_be_followed_is_refused_with_the_cause(workshop, script, cause):
    with pytest.raises(InputRefused, match=cause):
        mend(workshop, FILES | {"scripts/run.sh": script})
