from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import Engine, select

import service.server  # noqa: F401 (every package that has tables)
from service.dispatcher import Dispatcher
from service.settings import Settings, StartupError
from service.store.blobs import DatabaseBlobStore
from service.store.database import open_database
from service.store.jobs import JobStore
from service.store.leases import Leases, NotHeld
from service.store.quotas import Quotas
from service.store.tables import Base, now
from tests.service.harness import SCRIPT, eventually
from worker.celery_app import BrokerUnavailable
from worker.report import Report
from worker.task_spec import TaskSpec

LEASE = 1000
CLEAN = Report(verdict="clean")
Skip = Callable[[float], None]


@pytest.fixture
def database(tmp_path: Path) -> Iterator[Engine]:
    engine = open_database(Settings(data_dir=tmp_path / "odd %20? folder", database_url=None))
    yield engine
    engine.dispose()


@pytest.fixture
def jobs(database: Engine) -> JobStore:
    return JobStore(database, DatabaseBlobStore(database), Quotas(database, 1, 1))


@pytest.fixture
def leases(database: Engine) -> Leases:
    return Leases(database, LEASE, max_attempts=2)


@pytest.fixture
def job_id(jobs: JobStore, tmp_path: Path) -> str:
    (tmp_path / "train.py").write_bytes(SCRIPT)
    return jobs.add(tmp_path / "train.py", TaskSpec("train.py"))


@pytest.fixture
def skip(monkeypatch: pytest.MonkeyPatch) -> Skip:
    """Moves the leases' clock forward."""
    skipped: list[float] = []
    monkeypatch.setattr("service.store.leases.now", lambda: now() + timedelta(seconds=sum(skipped)))
    return skipped.append


def send(leases: Leases) -> str:
    [(_, token)] = leases.messages_due()
    return token


def start(leases: Leases, job_id: str) -> str:
    token = send(leases)
    leases.claim(job_id, token)
    return token


def test_the_migrations_build_what_the_models_describe(database: Engine) -> None:
    with database.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_database_from_a_newer_version_is_refused(database: Engine) -> None:
    with database.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StartupError, match="newer gradmend"):
        open_database(Settings(data_dir=Path(str(database.url.database)).parent, database_url=None))


def test_a_message_is_sent_again_in_time_and_the_first_still_counts(leases: Leases, job_id: str, skip: Skip) -> None:
    first = send(leases)
    assert list(leases.messages_due()) == []
    skip(LEASE + 1)
    second = send(leases)
    assert leases.claim(job_id, first).entry == "train.py"
    for token in (first, second):
        with pytest.raises(NotHeld):
            leases.claim(job_id, token)


def test_a_token_is_good_for_one_job_only(jobs: JobStore, leases: Leases, job_id: str, tmp_path: Path) -> None:
    other = jobs.add(tmp_path / "train.py", TaskSpec("train.py"))
    tokens = dict(leases.messages_due())
    assert list(tokens) == [job_id, other]
    with pytest.raises(NotHeld):
        leases.claim(other, tokens[job_id])


def test_of_racing_workers_one_claims_and_one_report_is_kept(jobs: JobStore, leases: Leases, job_id: str) -> None:
    token = send(leases)
    with ThreadPoolExecutor(6) as pool:
        for step in (lambda: leases.claim(job_id, token), lambda: leases.finish(job_id, token, CLEAN)):
            errors = [future.exception() for future in [pool.submit(step) for _ in range(6)]]
            assert [type(error) for error in errors if error] == [NotHeld] * 5
    assert len(jobs.events(job_id, after=0)) == 3


def test_heartbeats_keep_a_job_and_silence_loses_it(leases: Leases, job_id: str, skip: Skip) -> None:
    silent = start(leases, job_id)
    for _ in range(3):
        skip(LEASE * 0.6)
        leases.expire()
        leases.renew(job_id, silent)
    skip(LEASE + 1)
    leases.expire()
    with pytest.raises(NotHeld):
        leases.claim(job_id, silent)
    successor = start(leases, job_id)
    with pytest.raises(NotHeld):
        leases.finish(job_id, silent, CLEAN)
    leases.finish(job_id, successor, CLEAN)


def test_only_lost_workers_count_towards_giving_up(jobs: JobStore, leases: Leases, job_id: str, skip: Skip) -> None:
    for _ in range(3):
        leases.release(job_id, start(leases, job_id))
    for _ in range(2):
        start(leases, job_id)
        skip(LEASE + 1)
        leases.expire()
    job = jobs.get(job_id)
    assert job and job.report_json
    assert (job.state, job.verdict) == ("done", "failed")
    assert Report.model_validate_json(job.report_json).reason_code == "crashed"


def test_tokens_are_stored_hashed_and_erasing_leaves_no_row(
    database: Engine, jobs: JobStore, leases: Leases, job_id: str
) -> None:
    def rows() -> list[object]:
        with database.connect() as connection:
            return [row for table in Base.metadata.sorted_tables for row in connection.execute(select(table))]

    token = send(leases)
    assert len(rows()) == 4  # the job, its event, its token and its upload
    assert token not in repr(rows())
    jobs.erase(job_id)
    assert rows() == []


def test_a_job_waits_out_a_broker_that_is_down(leases: Leases, job_id: str) -> None:
    tokens = []

    def send_at_third_try(_job_id: str, token: str) -> None:
        tokens.append(token)
        if len(tokens) < 3:
            raise BrokerUnavailable("down")

    with Dispatcher(leases, send_at_third_try, lease_seconds=0.1).running():
        eventually(lambda: len(tokens) == 3)
    assert leases.claim(job_id, tokens[2]).filename == "train.py"
