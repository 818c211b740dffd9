import pytest

from tests.generated import projects
from worker.intake import open_project, resolve_entry
from worker.intake.command import Command, parse_command
from worker.intake.project_settings import read_project_settings
from worker.limits import Limits
from worker.task_spec import InputRefused


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("train.py --noise 'jpeg()'", Command("train.py", ("--noise", "jpeg()"))),
        ("nohup /usr/bin/python3.6 -u -W ignore a.py -u > log.txt 2>&1 &", Command("a.py", ("-u",))),
        ("A=1 python -m pkg.train \\\n --x | tee log", Command("pkg.train", ("--x",), True, variables=(("A", "1"),))),
        ("cd src/ && python a.py", Command("a.py", directory="src")),
        ("accelerate launch --multi_gpu a.py -n 1", Command("a.py", ("-n", "1"), launcher="accelerate launch")),
    ],
)
def test_a_command_is_read_as_a_shell_would(text, command):
    assert parse_command(text) == command


@pytest.mark.parametrize(
    ("text", "script", "args"),
    [
        ("torchrun --standalone --nproc_per_node 8 a.py --lr 1", "a.py", ("--lr", "1")),
        ("torchrun --nnodes=2 -m pkg.train", "pkg.train", ()),
        ("python -m torch.distributed.launch --nproc_per_node=2 a.py", "a.py", ("--local_rank=0",)),
        ("python -m torch.distributed.launch --use_env a.py", "a.py", ()),
    ],
)
def test_a_launcher_becomes_one_rank(text, script, args):
    command = parse_command(text)
    assert (command.script, command.args, dict(command.variables)["WORLD_SIZE"]) == (script, args, "1")


@pytest.mark.parametrize(
    "text", ["python -c 'x'", "bash -c 'x'", "a.py && b.py", "a.py 'open", "python -m ../x", "A=1 B=2"]
)
def test_what_cannot_be_run_is_refused(text):
    with pytest.raises(InputRefused, match="The command"):
        parse_command(text)


def entry_of(files, entry=None):
    with projects.on_disk(files) as root:
        return resolve_entry(open_project(root, root, Limits()), entry)


def test_the_entry_may_be_a_command_a_name_with_spaces_or_come_from_the_settings():
    files = {"a.py": "x = 1", "my run.py": "x = 1"}
    assert entry_of(files, "my run.py") == "my run.py"
    assert entry_of(files, "python a.py") == "a.py"
    assert entry_of({**files, "gradmend.toml": 'entry = "a.py --fast"'}) == "a.py --fast"
    with pytest.raises(InputRefused) as refusal:
        entry_of({**files, "gradmend.toml": 'entry = ["a.py", {command = "a.py", args = ["x y"]}]'})
    assert refusal.value.choices == ("a.py", "a.py 'x y'")
    with pytest.raises(InputRefused, match="outside the project"):
        entry_of(files, "cd .. && python a.py")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("entry = ", "cannot be read as TOML"), ("entri = 'a'", "`entri`"), ("[[data]]\npath = 'x'", "`data.0.kind`")],
)
def test_bad_settings_are_refused_by_their_key(tmp_path, text, cause):
    (tmp_path / "gradmend.toml").write_text(text)
    with pytest.raises(InputRefused, match=cause):
        read_project_settings(tmp_path)
