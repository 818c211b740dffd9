"""Apply, run and migrate, and who may ask for them."""

import pytest

from tests.service.github.app import job_count, once, settle
from tests.service.github.scripted import CAVEAT, FAULT, REPAIR, script
from tests.service.harness import eventually


def applied(pull, ask):
    """Asks, and returns the check of the commit that comes of it."""
    verified = pull.head
    ask()
    eventually(lambda: pull.head != verified)
    assert pull.repo.git.run("rev-list", "--parents", "-1", pull.head).split()[1:] == [verified]
    return pull.check()


def test_apply_makes_one_commit_that_keeps_modes_and_all_other_files(repo, service):
    files = {"train.py": ("100755", script(FAULT, uses="sub/ü.py")), "sub/ü.py": f"h = 1\n{FAULT}"}
    pull = repo.open_pull(files | {"link": ("120000", "train.py")})
    check, verified = pull.check(), pull.head
    assert "symbolic links" in check["output"]["summary"]

    assert applied(pull, lambda: pull.press(check))["conclusion"] == "success"
    assert repo.git.run("diff", "--summary", verified, pull.head) == ""  # no file comes, goes or changes its mode
    assert pull.read("sub/ü.py") == f"h = 1\n{REPAIR}".encode()
    head = pull.head
    pull.press(check)
    pull.say("/gradmend apply")
    settle(service)
    assert (pull.head, job_count(service, repo)) == (head, 2)


def test_the_job_and_the_commit_use_the_real_blobs_whatever_gitattributes_does_to_the_archive(hub, service):
    attributes = "train.py export-subst\nnet.py export-ignore\nother.py eol=crlf\n"
    repo = hub.new_repo({".gitattributes": attributes, "gradmend.toml": 'entry = "train.py"'})
    module = f"h = 1\n{FAULT}\n"
    files = {
        "train.py": script(f"{FAULT}  # $Format:%H$", uses="net.py other.py"),
        "net.py": module,
        "other.py": module,
    }
    pull = repo.open_pull(files)
    pull.check()
    applied(pull, lambda: pull.say("/gradmend apply"))
    assert {path: pull.read(path).decode() for path in files} == {
        path: text.replace(FAULT, REPAIR) for path, text in files.items()
    }


def test_a_mode_is_kept_in_a_tree_too_large_to_list(repo):
    repo.longest_tree = 1
    pull = repo.open_pull({"src/train.py": ("100755", script(FAULT))})
    pull.check()
    applied(pull, lambda: pull.say("/gradmend apply"))
    assert repo.git.run("ls-tree", pull.head, "src/train.py").startswith("100755")


def test_patches_of_several_entries_are_applied_one_at_a_time(repo):
    files = {"a.py": script(FAULT), "b.py": script(uses="net.py"), "c.py": script(uses="net.py")}
    pull = repo.open_pull(files | {"net.py": f"h = 1\n{FAULT}\n", "gradmend.toml": f"entry = {list(files)}"})
    pull.check()
    assert list(pull.with_suggestions()) == ["net.py"]
    assert "with `b.py`, `c.py`" in pull.reviews[0]["body"] and "`a.py` was not run with" in pull.reviews[0]["body"]

    assert applied(pull, lambda: pull.say("/gradmend apply"))["conclusion"] == "failure"
    assert FAULT.encode() in pull.read("a.py")
    assert applied(pull, lambda: pull.say("/gradmend apply"))["conclusion"] == "success"


def test_a_patch_goes_only_on_the_head_that_was_verified(hub, repo):
    pull = repo.open_pull({"train.py": script(FAULT)})
    old = pull.check()
    pull.push({"train.py": script(FAULT, "more = 1")})
    new = pull.check()
    pull.press(old)
    pull.when_said("the branch has moved")

    hub.before = once("git/update-ref", lambda call: pull.push({"late.txt": "mine"}))
    pull.press(new)
    pull.when_said("moved while the commit was being made")
    assert pull.read("late.txt") == b"mine" and FAULT.encode() in pull.read("train.py")


def test_a_protected_branch_gets_the_patch_to_apply_by_hand(repo):
    pull = repo.open_pull({"train.py": script(FAULT)})
    repo.protected.add(pull.branch)
    pull.press(pull.check())
    assert f"+{REPAIR}" in pull.when_said("Protected branch")


def test_an_erased_job_leaves_nothing_to_apply(repo, service):
    pull = repo.open_pull({"train.py": script(FAULT)})
    check = pull.check()
    [job] = service.jobs.newest(1, owner=f"github:{repo.installation}")
    service.jobs.erase(job.id)
    pull.press(check)
    pull.when_said("has been erased")


def test_a_patch_to_a_workflow_is_never_offered(repo):
    patch = "--- /dev/null\n+++ b/.github/workflows/x.yml\n@@ -0,0 +1 @@\n+on: push\n"
    pull = repo.open_pull({"train.py": script(verdict="verified", patch=patch)})
    check = pull.check()
    assert "never writes" in check["output"]["summary"] and not check["actions"] and not pull.said


def test_commands_need_write_access_whatever_the_payload_says(repo, service):
    pull = repo.open_pull({"train.py": script(FAULT)})
    check, head = pull.check(), pull.head
    pull.press(check, by="reader")
    for body in ("/gradmend apply", "/gradmend run"):
        pull.say(body, by="reader")
        pull.say(body, by="stranger")
        pull.say(body, by="other[bot]")
        pull.say(f"> {body}\nShould we?")
    settle(service)
    assert (pull.head, job_count(service, repo)) == (head, 1)
    assert ["write access" in body for body in pull.said] == [True, True]

    pull.say("/gradmend migrate")
    pull.when_said("On an issue")


@pytest.mark.parametrize("maintainer_can_modify", [False, True])
def test_a_strangers_fork_runs_only_when_asked_and_is_told_how_to_apply(repo, service, maintainer_can_modify):
    files = {"train.py": script(FAULT, "torch.range(0, 3)")}
    pull = repo.open_pull(files, by="reader", source=repo.fork("reader"), maintainer_can_modify=maintainer_can_modify)
    waiting = pull.check()
    assert waiting["conclusion"] == "action_required" and "torch-range" in waiting["output"]["summary"]
    pull.say("/gradmend run", by="reader")
    pull.press(waiting, "rerequested", by="reader")
    settle(service)
    assert not job_count(service, repo)

    command = pull.say("/gradmend run")
    pull.press(pull.check(count=2))
    answer = pull.when_said("git apply")
    assert "fork" in answer and f"+{REPAIR}" in answer and CAVEAT in answer and command["reactions"] == ["eyes"]

    pull.push({"train.py": script()})
    assert pull.check()["conclusion"] == "action_required" and job_count(service, repo) == 1


@pytest.mark.parametrize("is_known", [True, False], ids=["known", "opened before the App came"])
def test_consent_does_not_cover_a_push_that_follows_it(hub, repo, service, monkeypatch, is_known):
    with monkeypatch.context() as patch:
        patch.setattr(hub, "service_url", hub.service_url if is_known else None)
        pull = repo.open_pull({"train.py": script()}, by="reader", source=repo.fork("reader"))
    hub.deliveries.clear()
    settle(service)
    hub.before = once("pulls/get", lambda call: pull.push({"train.py": script("unread = 1")}))
    pull.say("/gradmend run")
    pull.when_said("the head has just moved")
    settle(service)
    assert pull.check()["conclusion"] == "action_required" and not job_count(service, repo)


def test_a_writers_fork_runs_until_someone_else_pushes_to_it(repo):
    pull = repo.open_pull({"train.py": script()}, source=repo.fork("writer"))
    assert pull.check()["conclusion"] == "success"
    pull.push({"train.py": script("more = 1")}, by="stranger")
    assert pull.check()["conclusion"] == "action_required"


def test_a_bug_ends_its_run_and_blocks_nothing_after_it(repo, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("service.github.pump._LONGEST_RETRY_SECONDS", 0.05)
        patch.setattr("service.github.finishing.offer_of", lambda *_: {}["a secret detail"])
        pull = repo.open_pull({"train.py": script()})
        check = pull.check()
    assert check["conclusion"] == "cancelled" and "secret" not in str(check)
    pull.press(check, "rerequested")
    assert pull.check(count=2)["conclusion"] == "success"


def test_migrate_opens_one_pull_request_and_leaves_the_default_branch_alone(hub, service):
    repo = hub.new_repo({"train.py": script(FAULT)})
    main, issue = repo.git.resolve("main"), repo.open_issue()
    issue.say("/gradmend migrate")
    issue.when_said("The migration is in #2")
    pull = repo.threads[2]
    assert pull.read("train.py") == script(REPAIR).encode() and CAVEAT in pull.body
    assert pull.check()["conclusion"] == "success"

    issue.say("/gradmend migrate")
    settle(service)
    [comment] = issue.said
    assert "#2" in comment and len(repo.threads) == 2
    assert repo.git.resolve("main") == main and repo.checks == pull.checks


def test_migrate_says_why_there_is_no_pull_request(hub, service):
    issue = hub.new_repo({"train.py": script()}).open_issue()
    issue.say("/gradmend migrate")
    assert "needs no edit" in issue.when_said("No migration")
