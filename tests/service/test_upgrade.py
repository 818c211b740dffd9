"""Databases that the first release wrote: three jobs done, one running, one cancelled and one queued."""

import json
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import MetaData, select

from service.settings import Settings
from service.store.database import connect
from service.store.tables import now
from tests.service.harness import Api, open_backend, scripted_service, send
from tests.service.scripted_engine import PATCH
from tests.service.servers import postgres_program

DUMPS = Path(__file__).parent / "released"


@pytest.fixture
def released(database_url):
    if database_url.startswith("sqlite"):
        with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as connection:
            connection.executescript((DUMPS / "sqlite.sql").read_text(encoding="utf-8"))
    else:
        with psycopg.connect(database_url) as connection:
            connection.execute((DUMPS / "postgresql.sql").read_text(encoding="utf-8"))
    return database_url


def test_migrating_changes_no_stored_value(released):
    def contents():
        with database.connect() as connection:
            return {
                table.name: connection.execute(select(table).order_by(*table.primary_key)).all() for table in tables
            }

    database, schema = connect(Settings(database_url=released)), MetaData()
    schema.reflect(database, only=["jobs", "job_events", "job_tokens", "blob_chunks"])
    tables = schema.sorted_tables
    before = contents()
    assert all(before.values())
    with open_backend(database_url=released) as backend:
        backend.sweeper.sweep()
    assert contents() == before
    database.dispose()


def test_its_jobs_can_be_read_go_on_and_pass_to_the_first_key(released, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("gate-of-the-released-job").touch()
    later = datetime(2030, 1, 1, tzinfo=UTC) - now()  # than the dump's leases, whatever this machine's clock says
    monkeypatch.setattr("service.store.leases.now", lambda: now() + max(later, timedelta()))
    with scripted_service(tmp_path, database_url=released, lease_seconds=3) as api:
        queued, cancelled, running, _, failed, verified = ids = [
            job["id"] for job in api.get("/v1/jobs").json()["jobs"]
        ]
        assert api.get(f"/v1/jobs/{verified}/patch").content == PATCH
        assert api.job_when(failed, "done")["report"]["reason_code"] == "never_trains"
        assert api.states(cancelled) == ["queued", "cancelled"]
        api.job_when(running, "done")
        assert api.states(running) == ["queued", "running", "queued", "running", "done"]
        received = json.loads(api.job_when(queued, "done")["report"]["output"])
        assert (received["files"], received["args"], received["device"]) == ({"main.py": 6}, ["-b", "a b"], "auto")
        newest = api.submit().json()["id"]

        with open_backend(database_url=released) as backend, Api(str(api.base_url), backend.keys.create("a")[1]) as own:
            assert [job["id"] for job in own.get("/v1/jobs").json()["jobs"]] == [newest, *ids]


def test_a_backup_restores_keys_and_queued_jobs(postgres, tmp_path):
    original, restored = postgres.new_database(), postgres.new_database()
    with open_backend(database_url=original) as backend:
        key, secret = backend.keys.create("a test")
        job_id = send(backend, key.owner)
    dump = subprocess.check_output([postgres_program("pg_dump"), "--format=custom", original])
    subprocess.run([postgres_program("pg_restore"), f"--dbname={restored}"], input=dump, check=True)
    with scripted_service(tmp_path, database_url=restored) as stranger, Api(str(stranger.base_url), secret) as api:
        assert api.job_when(job_id, "done")["report"]["verdict"] == "verified"
        assert api.submit().json()["state"] == "done"
