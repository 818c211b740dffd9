"""What the pages keep, on each kind of database."""

import io
from datetime import timedelta

from sqlalchemy import func, select, update

from service.store.tables import BlobChunkRow, now
from service.submit import Submission, submit
from service.web.settings import WebSettings
from service.web.site import Site
from service.web.tables import KeptFileRow, ShareRow, SignInRow
from tests.service.harness import REPOSITORY, SCRIPT

TABLES = (SignInRow, ShareRow, KeptFileRow)


def count(backend, table):
    with backend.database.connect() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def test_everything_expires_and_is_then_swept(backend):
    site = Site(backend)
    job_id = submit(backend, Submission("train.py", io.BytesIO(SCRIPT)))
    cookie = site.sign_ins.begin(backend.keys.create("x")[0])
    token = site.shares.add(job_id, timedelta(days=1))
    kept = site.kept_files.keep("key:1", "a.py", io.BytesIO(SCRIPT))

    def sweep():
        for store in (site.sign_ins, site.shares, site.kept_files):
            store.sweep()

    def found():
        return [site.sign_ins.key_of(cookie), site.shares.find(token), site.kept_files.find("key:1", kept.id)]

    sweep()
    assert all(found())
    with backend.database.begin() as connection:
        for table in TABLES:
            connection.execute(update(table).values(expires_at=now()))
    assert found() == [None] * 3
    sweep()
    assert [count(backend, table) for table in (*TABLES, BlobChunkRow)] == [0, 0, 0, 1]  # the job's upload stays


def test_refused_forms_cannot_fill_the_database(backend):
    kept_files = Site(backend).kept_files
    others = kept_files.keep("key:1", "a.py", io.BytesIO(b"other"))
    newest = [kept_files.keep(None, "a.py", io.BytesIO(bytes([number]))) for number in range(10)][-1]
    assert count(backend, KeptFileRow) == count(backend, BlobChunkRow) == 7
    assert kept_files.find("key:1", others.id)
    with kept_files.opened(kept_files.find(None, newest.id)) as content:
        assert content.read() == bytes([9])


def test_the_manual_names_every_setting():
    manual = (REPOSITORY / "docs" / "web.md").read_text()
    assert [name for name in WebSettings.model_fields if f"`GRADMEND_{name.upper()}`" not in manual] == []
