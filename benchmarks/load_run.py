"""Times reading a job while clients poll and upload, with 1,000 and with 10,000 jobs stored in PostgreSQL.

    python -m benchmarks.load_run

Each size has a service, a worker and a Redis of its own, and the two take turns, so that noise falls on both.
The engine is the tests' scripted one, which runs no code.
"""

from __future__ import annotations

import argparse
import io
import random
import statistics
import sys
import tempfile
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
from sqlalchemy import insert

from service.backend import Backend
from service.store.jobs import UPLOADS
from service.store.tables import EventRow, JobRow, now
from tests.service.fleet import Fleet
from tests.service.harness import SCRIPT, Api, open_backend
from tests.service.servers import Postgres, Redis
from worker.report import LossCurve, Report

SIZES = (1_000, 10_000)
EVENTS_A_JOB = 20
PAUSE_SECONDS = 1.0  # a client's mean pause between requests
MIX = {"read": 85, "list": 10, "upload": 5}


class Client:
    def __init__(self, url: str, key: str, job_ids: list[str], seed: int) -> None:
        self.api = Api(url, key)
        self.read_seconds: list[float] = []
        self.outcomes: Counter[tuple[str, bool]] = Counter()
        self._job_ids, self._chance = job_ids, random.Random(seed)

    def run(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            time.sleep(self._chance.uniform(0, 2 * PAUSE_SECONDS))
            [action] = self._chance.choices(list(MIX), list(MIX.values()))
            began = time.perf_counter()
            try:
                succeeded = self._ask(action).is_success
            except httpx.TransportError:
                succeeded = False
            self.outcomes[action, succeeded] += 1
            if action == "read":
                self.read_seconds.append(time.perf_counter() - began)

    def _ask(self, action: str) -> httpx.Response:
        if action == "upload":
            return self.api.submit(wait=0)
        return self.api.get(f"/v1/jobs/{self._chance.choice(self._job_ids)}" if action == "read" else "/v1/jobs")


def store_jobs(backend: Backend, owner: str, count: int) -> list[str]:
    """Finished jobs, each with an upload, events and a report of about 8 kB."""
    curve = LossCurve(label="loss", values=[random.random() for _ in range(400)])
    common = {"owner": owner, "state": "done", "verdict": "verified", "created_at": now(), "finished_at": now()}
    common |= {"filename": "train.py", "entry": "train.py", "args": [], "upload_size": len(SCRIPT)}
    common |= {"report_json": Report(verdict="verified", losses=[curve]).model_dump_json()}
    ids = [uuid.uuid4().hex for _ in range(count)]
    events = [{"job_id": each, "number": number + 1} for each in ids for number in range(EVENTS_A_JOB)]
    with backend.database.begin() as connection:
        connection.execute(insert(JobRow), [{"id": each, "upload_key": UPLOADS + each, **common} for each in ids])
        connection.execute(insert(EventRow).values(kind="progress", data_json="{}"), events)
    for each in ids:
        backend.blobs.put(UPLOADS + each, io.BytesIO(SCRIPT))
    return ids


def deploy(stack: ExitStack, postgres: Postgres, size: int, clients: int) -> list[Client]:
    folder, url = Path(stack.enter_context(tempfile.TemporaryDirectory())), postgres.new_database()
    with open_backend(database_url=url) as backend:
        keys = [backend.keys.create(f"client {number}") for number in range(clients)]
        owned = [(secret, store_jobs(backend, key.owner, size // clients)) for key, secret in keys]
    fleet = stack.enter_context(Fleet(folder, stack.enter_context(Redis()), url))
    service = fleet.add_service()
    fleet.add_worker(service)
    service.api.submit().raise_for_status()  # the worker is up
    return [Client(service.url, secret, ids, seed) for seed, (secret, ids) in enumerate(owned)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--turns", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=10, help="of each turn")
    options = parser.parse_args()
    with Postgres() as postgres, ExitStack() as stack, ThreadPoolExecutor(options.clients) as pool:
        crowds = {size: deploy(stack, postgres, size, options.clients) for size in SIZES}
        for crowd in [*crowds.values()] * options.turns:
            list(pool.map(lambda client: client.run(options.seconds), crowd))

    medians, failures = [], 0
    for size, crowd in crowds.items():
        outcomes = sum((client.outcomes for client in crowd), Counter())
        failed = sum(outcomes[action, False] for action in MIX)
        cuts = statistics.quantiles([1000 * seconds for client in crowd for seconds in client.read_seconds], n=100)
        print(
            f"{size:,} jobs: {outcomes.total():,} requests ({outcomes['upload', True]} uploads), {failed} failed; "
            f"a read takes {cuts[49]:.1f} ms at the median, {cuts[94]:.1f} ms at the 95th percentile"
        )
        medians.append(cuts[49])
        failures += failed
    print(f"ratio of the medians: {medians[1] / medians[0]:.2f}")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
