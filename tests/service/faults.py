"""Submits jobs while the parts of a fleet are killed at random, then counts what became of each job."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import httpx

from service.store.tables import JobState
from tests.service.fleet import Fleet
from tests.service.harness import SCRIPT, eventually, metric
from tests.service.servers import Postgres, Redis

FAULTS = ("worker killed", "service killed", "Redis killed", "Redis flushed", "PostgreSQL killed")
# A job may meet several kills by chance, and the usual three tries would then end it as `failed`.
SETTINGS = {"GRADMEND_LEASE_SECONDS": "4", "GRADMEND_MAX_ATTEMPTS": "20"}


@dataclass
class Tally:
    faults: Counter
    stored: int
    done_once: int  # accepted jobs with their own report, and one `done` in their history, at its end
    restarted: int


def fault_run(folder, *, jobs, services, workers, seed, pause_seconds):
    """Every kind of fault strikes at least once, and faults go on until the last job is submitted."""
    chance = random.Random(seed)
    with Redis() as redis, Postgres() as postgres, Fleet(folder, redis, postgres.new_database(), **SETTINGS) as fleet:
        for _ in range(services):
            fleet.add_service()
        for number in range(workers):
            fleet.add_worker(fleet.services[number % services])
        api = fleet.services[0].api
        _occupy_every_worker(fleet, folder / "before")

        faults = Counter()
        with ThreadPoolExecutor(1) as pool:
            submitting = pool.submit(_submit_all, fleet, jobs, random.Random(seed), pause_seconds)
            while len(faults) < len(FAULTS) or not submitting.done():
                fault = chance.choice([fault for fault in FAULTS if fault not in faults] or FAULTS)
                time.sleep(chance.uniform(0, 2))
                _strike(fault, chance, fleet, redis, postgres)
                faults[fault] += 1
        accepted = submitting.result()

        histories = {job_id: _history(api, job_id) for job_id in accepted}
        done_once = sum(
            states.count("done") == 1
            and states[-1] == "done"
            and api.get(f"/v1/jobs/{job_id}").json()["report"]["entry"] == accepted[job_id]
            and api.get(f"/v1/jobs/{job_id}/patch").is_success
            for job_id, states in histories.items()
        )
        stored = sum(int(metric(api, "gradmend_jobs", state=state)) for state in JobState)
        _occupy_every_worker(fleet, folder / "after")
        return Tally(faults, stored, done_once, sum(states.count("running") > 1 for states in histories.values()))


def _occupy_every_worker(fleet, gate):
    """Shows that each takes jobs."""
    api = fleet.services[0].api
    held = [api.start(f"hold '{gate}'") for _ in fleet.workers]
    eventually(lambda: metric(api, "gradmend_jobs", state="running") == len(held), pause=0.3)
    gate.touch()
    for job_id in held:
        api.job_when(job_id, "done")
        api.delete(f"/v1/jobs/{job_id}")


def _submit_all(fleet, jobs, chance, pause_seconds):
    """As a careful client does: it sends again, with the same key, until a service accepts."""
    accepted = {}
    for name in (f"train_{number}.py" for number in range(jobs)):

        def attempt(name=name):
            with suppress(httpx.TransportError):
                response = chance.choice(fleet.services).api.post(
                    "/v1/jobs",
                    files={"file": (name, SCRIPT)},
                    data={"args": f"sleep {2 * pause_seconds}"},
                    headers={"Idempotency-Key": name},
                )
                assert response.status_code in (202, 503), response.text
                return response.json().get("id")

        accepted[eventually(attempt, pause=0.2)] = name
        time.sleep(pause_seconds)
    return accepted


def _strike(fault, chance, fleet, redis, postgres):
    if fault == "Redis flushed":
        redis.flush()
        return
    victim = {
        "worker killed": chance.choice(fleet.workers),
        "service killed": chance.choice(fleet.services),
        "Redis killed": redis,
        "PostgreSQL killed": postgres,
    }[fault]
    for member in (*fleet.services, *fleet.workers):
        assert member.process.is_alive(), member.log.read_text()
    victim.stop()
    time.sleep(chance.uniform(0, 2))
    victim.start()
    if victim in fleet.services:
        victim.await_health()


def _history(api, job_id):
    api.job_when(job_id, "done")
    return api.states(job_id)
