import importlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import Engine, select

from service.settings import Settings, StartupError
from service.store.blobs import DatabaseBlobStore
from service.store.database import open_database
from service.store.jobs import JobStore
from service.store.leases import Leases, NotHeld
from service.store.quotas import Quotas
from service.store.tables import Base, JobRow, now
from tests.service.harness import REPOSITORY, SCRIPT
from worker.report import Report
from worker.roster import Roll
from worker.task_spec import Progress, TaskSpec

LEASE = 1000
CLEAN = Report(verdict="clean")
Skip = Callable[[float], None]


@pytest.fixture
def database(database_url: str) -> Iterator[Engine]:
    engine = open_database(Settings(database_url=database_url))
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


def due(leases: Leases) -> list[tuple[JobRow, str, str]]:
    return list(leases.messages_due(Roll().queue_for))


def send(leases: Leases) -> str:
    [(_, _, token)] = due(leases)
    return token


def start(leases: Leases, job_id: str) -> str:
    token = send(leases)
    leases.claim(job_id, token)
    return token


def test_the_migrations_build_what_the_models_describe(database: Engine) -> None:
    for file in (REPOSITORY / "service").rglob("*.py"):
        if "__tablename__" in file.read_text():
            importlib.import_module(".".join(file.relative_to(REPOSITORY).with_suffix("").parts))
    with database.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_database_from_a_newer_version_is_refused(database: Engine, database_url: str) -> None:
    with database.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StartupError, match="newer gradmend"):
        open_database(Settings(database_url=database_url))


def test_a_message_is_sent_again_in_time_and_the_first_still_counts(leases: Leases, job_id: str, skip: Skip) -> None:
    first = send(leases)
    assert due(leases) == []
    skip(LEASE + 1)
    second = send(leases)
    assert leases.claim(job_id, first).entry == "train.py"
    for token in (first, second):
        with pytest.raises(NotHeld):
            leases.claim(job_id, token)


def test_a_token_is_good_for_one_job_only(jobs: JobStore, leases: Leases, job_id: str, tmp_path: Path) -> None:
    other = jobs.add(tmp_path / "train.py", TaskSpec("train.py"))
    tokens = {job.id: token for job, _, token in due(leases)}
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


def test_progress_is_kept_only_so_far_and_the_end_is_still_told(
    jobs: JobStore, leases: Leases, job_id: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("service.store.leases._MAX_EVENTS", 5)
    token = start(leases, job_id)
    for _ in range(3):
        leases.renew(job_id, token, [Progress(stage="trace", message="again")] * 2)
    leases.finish(job_id, token, CLEAN)
    assert [event.kind for event in jobs.events(job_id, after=0)] == ["state"] * 2 + ["progress"] * 3 + ["state"]


def test_the_data_folder_may_have_any_name_and_is_private(tmp_path: Path) -> None:
    folder = tmp_path / "odd %20? folder"
    open_database(Settings(data_dir=folder, database_url=None)).dispose()
    assert (folder / "gradmend.db").stat().st_mode & 0o077 == 0
