"""From an opened pull request to what its author sees."""

import re
import subprocess

import httpx
import pytest

from tests.service.github.app import PUBLIC_URL, job_count, once, settle
from tests.service.github.scripted import CAVEAT, FAULT, REPAIR, script
from tests.service.github.stand_in.operations import Answer
from tests.service.harness import eventually

FAR = [f"value_{number} = {number}" for number in range(10)]  # lines that keep a fault out of the diff's context


def test_a_fault_in_the_diff_gets_annotations_evidence_and_suggestions(hub, repo):
    pull = repo.open_pull({"train.py": script(FAULT, *FAR, FAULT)})
    check = pull.check()

    assert (check["conclusion"], check["output"]["title"]) == ("failure", "A verified fix is ready")
    marks = {(each["start_line"], each["title"]) for each in check["annotations"]}
    assert {(2, "in-place: saved here"), (3, "in-place: overwritten here"), (4, "in-place: needed here")} <= marks
    assert "✓ gradients: They equal the reference" in check["output"]["text"]
    [review] = pull.reviews
    assert all(CAVEAT in text for text in (review["body"], review["comments"][0]["body"], check["output"]["summary"]))
    assert pull.with_suggestions() == {"train.py": script(REPAIR, *FAR, REPAIR).encode()}
    assert pull.said == []

    link = check["details_url"].replace(PUBLIC_URL, hub.service_url)
    assert REPAIR in httpx.get(f"{link}/patch", trust_env=False).text
    assert httpx.get(link[:-4] + "0000", trust_env=False).status_code == 404


def test_a_patch_that_leaves_the_diff_comes_whole_in_one_comment_which_is_updated(hub, service):
    repo = hub.new_repo({"train.py": script(FAULT, *FAR)})
    pull = repo.open_pull({"train.py": script(FAULT, *FAR, FAULT)})
    forged = pull.say("<!-- gradmend:status -->\nmine", by="reader")
    pull.check()
    [comment] = pull.said
    assert comment.count(f"+{REPAIR}") == 2 and CAVEAT in comment and not pull.reviews

    pull.push({"train.py": script(FAULT, *FAR, "more = 1")})
    pull.check()
    [comment] = pull.said
    assert comment.count(f"+{REPAIR}") == 1 and pull.head[:7] in comment

    pull.push({"train.py": script(*FAR)})
    assert pull.check()["conclusion"] == "success"
    [comment] = pull.said
    assert "out of date" in comment and REPAIR not in comment and forged["body"].endswith("mine")


def test_a_deleted_comment_is_written_again(hub, service):
    pull = hub.new_repo({"train.py": script(FAULT, *FAR)}).open_pull({"train.py": script(FAULT, *FAR, "more = 1")})
    pull.check()
    pull.comments.clear()
    pull.say("/gradmend run")
    pull.check(count=2)
    assert len(pull.said) == 1


def test_suggestions_for_an_earlier_head_are_withdrawn(repo):
    pull = repo.open_pull({"train.py": script(FAULT)})
    pull.check()
    pull.push({"train.py": script(FAULT, "more = 1")})
    pull.check()
    old, new = pull.reviews
    assert "out of date" in old["body"] and not old["comments"] and len(new["comments"]) == 1


def test_a_refused_review_becomes_the_comment(hub, repo):
    def refuse(call):
        raise Answer(422, "Line could not be resolved")

    hub.before = once("pulls/create-review", refuse)
    pull = repo.open_pull({"train.py": script(FAULT)})
    pull.check()
    assert f"+{REPAIR}" in pull.said[0]


@pytest.mark.parametrize(
    "source",
    [
        script(FAULT).replace("\n", "\r\n").encode(),
        b"# coding: latin-1\n" + script(f"{FAULT}  # café").encode("latin-1"),
    ],
    ids=["crlf", "latin-1"],
)
def test_bytes_that_a_suggestion_would_change_come_as_a_command_that_keeps_them(repo, tmp_path, source):
    pull = repo.open_pull({"train.py": source})
    pull.check()
    assert not pull.reviews
    (tmp_path / "train.py").write_bytes(source)
    subprocess.run(["sh", "-c", re.search(r"```sh\n(.*)\n```", pull.said[0], re.DOTALL)[1]], cwd=tmp_path, check=True)
    assert (tmp_path / "train.py").read_bytes() == source.replace(FAULT.encode(), REPAIR.encode())


def test_an_unverified_patch_is_neither_shown_nor_applied(repo):
    pull = repo.open_pull({"train.py": script(FAULT, verdict="unverified", reason="The loss is undecided.")})
    check = pull.check()
    assert "The loss is undecided." in check["output"]["summary"]
    assert (check["conclusion"], check["actions"], pull.reviews, pull.said) == ("failure", [], [], [])
    assert REPAIR not in str(check)
    pull.say("/gradmend apply")
    pull.when_said("no verified patch")


def test_other_pull_requests_get_no_noise(hub, service):
    repo = hub.new_repo({"train.py": script(FAULT)})
    words = repo.open_pull({"README.md": "import torch\n"}, branch="words")
    settle(service)
    assert not hub.calls_to(repo, "repos/download-tarball-archive")
    repo.open_pull({"docs/conf.py": "project = 'torch'\n"}, branch="docs")
    settle(service)
    assert {call.method for call in hub.calls_to(repo)} == {"GET"} and not job_count(service, repo)

    words.say("/gradmend run")
    assert words.check()["conclusion"] == "failure"


def test_a_changed_module_on_a_later_page_is_seen(hub, service):
    repo = hub.new_repo({"train.py": script("import zed", uses="zed.py")})
    pull = repo.open_pull({f"data/{number}.txt": "" for number in range(100)} | {"zed.py": f"h = 1\n{FAULT}\n"})
    pull.check()
    assert pull.with_suggestions() == {"zed.py": f"h = 1\n{REPAIR}\n".encode()}


def test_with_nothing_to_run_it_gives_static_findings_and_says_how_to_set_an_entry(repo, service, tmp_path):
    layers = "import torch\n\n\ndef wrap(x):\n    return torch.autograd.Variable(x, volatile=True)\n"
    shadow = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    deep = "import torch\nx = " + "(" * 5000 + "1" + ")" * 5000 + "\n"
    files = {"layers.py": layers, "deep.py": deep, "pathspec.py": shadow, "sitecustomize.py": shadow}
    check = repo.open_pull(files).check()

    assert check["conclusion"] == "neutral" and "gradmend.toml" in check["output"]["summary"]
    marks = {(each["path"], each["title"].split()[0]) for each in check["annotations"]}
    assert {("layers.py", "volatile"), ("deep.py", "unreadable")} <= marks
    assert not job_count(service, repo) and not (tmp_path / "ran").exists()


def test_a_failed_run_shows_its_output_and_the_static_findings(repo):
    source = script("torch.range(0, 3)", verdict="failed", reason="It needs data.", output="```\n@everyone")
    check = repo.open_pull({"train.py": source}).check()
    assert check["conclusion"] == "neutral" and "torch-range" in check["output"]["summary"]
    assert "````text\n```\n@everyone\n````" in check["output"]["text"]


def test_broken_settings_and_entries_are_named(repo):
    pull = repo.open_pull({"train.py": script(), "gradmend.toml": "entry = ["})
    assert "TOML" in pull.check()["output"]["summary"]
    pull.push({"gradmend.toml": 'entry = ["train.py", "gone.py"]'})
    check = pull.check()
    assert check["conclusion"] == "neutral"
    assert re.search(r"`train.py`: \*\*clean.*\n.*`gone.py`: \*\*not run.*no file", check["output"]["summary"])


def test_a_push_during_the_job_cancels_it(repo, gate):
    pull = repo.open_pull({"train.py": script(FAULT, hold=gate)})
    first = pull.check("in_progress")
    eventually(lambda: "Tracing a short run" in first["output"]["summary"])
    pull.push({"train.py": script()})
    assert pull.check()["conclusion"] == "success"
    assert first["conclusion"] == "cancelled" and gate.with_suffix(".stopped").exists() and not pull.reviews


def test_a_deleted_branch_stops_the_job(repo, gate):
    pull = repo.open_pull({"train.py": script(FAULT, hold=gate)})
    pull.check("in_progress")
    pull.delete_branch()
    assert pull.check()["conclusion"] == "cancelled"
    pull.say("/gradmend apply")
    pull.when_said("closed, or its branch is deleted")


def test_a_redelivery_or_a_late_delivery_does_nothing_twice(hub, repo, service):
    pull = repo.open_pull({"train.py": script(FAULT)})
    opened = hub.deliveries[-1]
    assert hub.redeliver(opened).json() == {"status": "repeated"}
    pull.check()
    pull.push({"train.py": script(FAULT, "more = 1")})
    pull.check()
    hub.redeliver(opened)
    hub.redeliver(opened | {"guid": "another"})
    settle(service)
    assert (len(repo.checks), len(pull.reviews), job_count(service, repo)) == (2, 2, 2)


def test_a_head_that_the_api_shows_late_is_still_checked(hub, repo, service):
    pull = repo.open_pull({"train.py": script()})
    pull.check()
    settle(service)
    old, new = pull.head, repo.git.commit(pull.branch, {"train.py": script(FAULT)})
    hub.after = once("pulls/get", lambda call: setattr(pull, "head", new))
    shown = {"number": pull.number, "head": {"sha": new}}
    repo.notify("pull_request", "writer", action="synchronize", before=old, pull_request=shown)
    eventually(lambda: pull.head == new)
    assert pull.check()["conclusion"] == "failure"


def test_a_repository_over_the_size_limit_is_told_so(repo):
    check = repo.open_pull({"train.py": script(), "data.bin": bytes(6 << 20)}).check()
    assert check["conclusion"] == "neutral" and "more than 5 MB" in check["output"]["summary"]
