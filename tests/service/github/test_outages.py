"""Results arrive, and arrive once, whatever goes down in between."""

import signal
import sys
import threading
import time
from collections import Counter
from datetime import timedelta

import pytest
from sqlalchemy import update

from service.github.events import Event
from service.github.tables import ThreadRow
from service.github.threads import Lease, LeaseLost, Threads
from service.store.tables import JobRow, now
from tests.service.github.app import app_service, count, job_count, once, receiving, settle
from tests.service.github.scripted import FAULT, REPAIR, script
from tests.service.github.stand_in.operations import Answer
from tests.service.harness import eventually, serve_process

ADDRESS = "http://127.0.0.1:8000"
SCRIPTED = (sys.executable, "-m", "tests.service.github.scripted")


def go_down(call):
    raise Answer(503, "Service Unavailable")


@pytest.mark.parametrize("kind", ["primary", "secondary"])
def test_a_rate_limit_is_waited_out_by_the_whole_installation(hub, tmp_path, kind):
    repo = hub.new_repo()

    def limit(call):
        hub.limited_until[repo.installation] = reset = int(time.time()) + 2
        if kind == "primary":
            raise Answer(403, "API rate limit exceeded", {"x-ratelimit-remaining": 0, "x-ratelimit-reset": reset})
        raise Answer(429, "You have exceeded a secondary rate limit", {"Retry-After": 2})

    hub.before = once("pulls/create-review", limit)
    with app_service(hub, tmp_path) as backend:
        first = repo.open_pull({"train.py": script(FAULT)})
        eventually(lambda: count(backend, ThreadRow.paused_until.is_not(None)) or first.reviews)
        second = repo.open_pull({"train.py": script()}, branch="other")
        assert (first.check()["conclusion"], second.check()["conclusion"]) == ("failure", "success")
    assert len(first.reviews) == 1


def test_tokens_are_reused_renewed_and_kept_from_the_database_and_the_worker(hub, tmp_path, monkeypatch):
    def tokens_of(repo):
        return [token for token, (owner, _) in hub.tokens.items() if owner == repo.id]

    with app_service(hub, tmp_path) as backend:
        pull = hub.new_repo().open_pull({"train.py": script()})
        pull.check()
        settle(backend)
        [revoked] = tokens_of(pull.repo)
        del hub.tokens[revoked]
        pull.push({"train.py": script(FAULT)})
        pull.check()

        monkeypatch.setattr(hub, "token_seconds", 200)  # about to expire
        brief = hub.new_repo().open_pull({"train.py": script()})
        brief.check()
        assert len(tokens_of(pull.repo)) == 1 < len(tokens_of(brief.repo))
    # All that a worker gets comes out of the database.
    assert not any(b"ghs_" in file.read_bytes() for file in tmp_path.iterdir())


def test_a_write_whose_answer_is_lost_is_not_made_twice(hub, tmp_path, monkeypatch):
    monkeypatch.setattr("service.github.pump._LONGEST_RETRY_SECONDS", 0.05)
    lost = Counter()

    def lose_the_first_answer(call):
        is_write = call.method != "GET" and (call.name != "checks/update" or call.repo.checks[0]["annotations"])
        if is_write and not lost[call.name]:
            lost[call.name] += 1
            go_down(call)

    hub.after = lose_the_first_answer
    repo = hub.new_repo({"main.py": script(FAULT), "gradmend.toml": 'entry = "main.py"'})
    with app_service(hub, tmp_path) as backend:
        pull = repo.open_pull({"train.py": script(*[FAULT] * 20), "gradmend.toml": 'entry = "train.py"'})
        check, verified = pull.check(), pull.head
        pull.press(check)
        pull.when_said("is applied")
        issue = repo.open_issue()
        issue.say("/gradmend migrate")
        issue.when_said("The migration is in #3")
        settle(backend)
        assert job_count(backend, repo) == 4

    assert {"checks/create", "pulls/create-review", "git/update-ref", "git/create-ref", "pulls/create"} <= set(lost)
    assert len(check["annotations"]) == len({str(each) for each in check["annotations"]}) == 80
    assert (len(repo.checks), len(repo.threads), len(pull.reviews), len(pull.said), len(issue.said)) == (3, 3, 1, 1, 1)
    assert repo.git.resolve(f"{pull.head}^") == verified


def test_a_result_outlasts_an_outage_of_github_and_a_restart(hub, tmp_path, gate):
    repo = hub.new_repo()
    with app_service(hub, tmp_path / "data") as backend:
        pull = repo.open_pull({"train.py": script(FAULT, hold=gate)})
        check = pull.check("in_progress")
        hub.before = go_down
        gate.touch()
        eventually(lambda: job_count(backend, repo, JobRow.state == "done"))
    assert check["status"] == "in_progress"
    hub.before = lambda call: None
    with app_service(hub, tmp_path / "data"):
        assert pull.check()["conclusion"] == "failure"
    assert (len(repo.checks), len(pull.reviews)) == (1, 1)


def test_a_service_killed_before_it_hears_an_answer_goes_on_and_fetches_what_it_missed(hub, tmp_path):
    repo = hub.new_repo()
    hub.deliveries.clear()
    with serve_process(tmp_path, command=SCRIPTED, GRADMEND_LEASE_SECONDS="2", **hub.variables) as server:
        hub.after = once("pulls/create-review", lambda call: server.stop(signal.SIGKILL))
        with receiving(hub, server.api):
            pull = repo.open_pull({"train.py": script(FAULT)})
        eventually(server.process.poll)
    missed = repo.open_pull({"train.py": script()}, branch="while-down")

    with app_service(hub, tmp_path / "data", lease_seconds=2):
        assert (pull.check()["conclusion"], missed.check()["conclusion"]) == ("failure", "success")
    assert pull.with_suggestions() == {"train.py": script(REPAIR).encode()}
    assert (len(repo.checks), len(pull.reviews)) == (2, 1)


def test_work_for_an_installation_that_is_gone_is_dropped(hub, tmp_path, gate):
    repo = hub.new_repo()
    with app_service(hub, tmp_path) as backend:
        repo.open_pull({"train.py": script(FAULT, hold=gate)}).check("in_progress")
        installation, repo.installation = repo.installation, 1
        hub.tokens.clear()
        gate.touch()
        settle(backend)
    asked = [call for call in hub.calls if getattr(call, "installation_id", None) == str(installation)]
    assert len(asked) > 1 and repo.checks[0]["status"] == "in_progress"


def test_on_postgresql_entries_over_the_queue_limit_wait_their_turn(hub, tmp_path, postgres, gate):
    files = {f"{name}.py": script(hold=gate) for name in "abc"}
    repo = hub.new_repo()
    with app_service(hub, tmp_path, database_url=postgres.new_database(), queued_jobs=1) as backend:
        pull = repo.open_pull(files | {"gradmend.toml": f"entry = {list(files)}"})
        eventually(lambda: job_count(backend, repo) and count(backend, ThreadRow.attempts > 1))
        gate.touch()
        assert pull.check()["conclusion"] == "success"
        assert (job_count(backend, repo), len(repo.checks)) == (3, 1)


def event(number):
    place = {"installation_id": 2**40, "repository_id": 2**40, "repository": "lab/x", "is_private": False}
    return Event(kind="head", number=number, sender=None, **place)


def test_racing_services_store_each_delivery_once_and_lease_each_thread_once(backend):
    stored, leased = [], []

    def serve():
        threads = Threads(backend.database, 600)
        stored.extend(number for number in range(1, 21) if threads.receive(f"id-{number}", event(number), ADDRESS))
        leased.extend(thread.number for thread in iter(threads.claim, None))

    racers = [threading.Thread(target=serve) for _ in range(4)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    assert sorted(stored) == sorted(leased) == list(range(1, 21))


def test_a_lapsed_lease_passes_on_and_its_holder_can_do_no_more(backend):
    threads = Threads(backend.database, 600)
    threads.receive("first", event(1), ADDRESS)
    stalled = threads.claim()
    with backend.database.begin() as connection:
        connection.execute(update(ThreadRow).values(held_until=now()))
    heir = threads.claim()
    assert heir.attempts == 2
    with pytest.raises(LeaseLost):
        threads.confirm(Lease.on(stalled))
    with pytest.raises(LeaseLost):
        threads.save(stalled)

    threads.receive("during the turn", event(1), ADDRESS)
    threads.release(Lease.on(stalled), None, is_finished=True)
    assert threads.claim() is None
    threads.release(Lease.on(heir), None, is_finished=True)
    assert threads.claim().attempts == 1


def test_only_idle_threads_are_forgotten(backend):
    threads = Threads(backend.database, 600)
    for number in (1, 2):
        threads.receive(f"id-{number}", event(number), ADDRESS)
    threads.release(Lease.on(threads.claim()), None, is_finished=True)
    threads.forget_idle()
    assert not threads.receive("id-1", event(1), ADDRESS)
    with backend.database.begin() as connection:
        connection.execute(update(ThreadRow).values(heard_at=now() - timedelta(days=31)))
    threads.forget_idle()
    assert [threads.receive(f"id-{number}", event(number), ADDRESS) for number in (1, 2)] == [True, False]
