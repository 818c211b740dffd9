"""Opens the database and brings its schema up to date."""

from __future__ import annotations

import sqlite3
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import URL, Engine, create_engine, event, func, make_url, select
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from service.settings import Settings, StartupError

_MIGRATIONS = Path(__file__).parent / "migrations"
_MIGRATION_LOCK = int.from_bytes(b"gradmend")
_POSTGRES_TIMEOUTS = {"connect_timeout": "10", "tcp_user_timeout": "30000"}  # seconds, and milliseconds
_SQLITE_PRAGMAS = (
    "busy_timeout = 30000",
    "journal_mode = WAL",  # readers do not wait for a writer
    "journal_size_limit = 8000000",  # or the log stays as large as the largest upload ever erased
    "foreign_keys = ON",
    "secure_delete = ON",
)


def open_database(settings: Settings) -> Engine:
    try:
        database = connect(settings)
        _migrate(database)
    except CommandError as error:
        raise StartupError(f"The database was written by a newer gradmend, or another program: {error}") from error
    except (SQLAlchemyError, OSError, ImportError, ValueError) as error:
        where = "GRADMEND_DATABASE_URL" if settings.database_url else settings.data_dir
        raise StartupError(f"Cannot open the database at {where}: {cause_of(error)}") from error
    return database


def connect(settings: Settings) -> Engine:
    """Leaves the schema as it is."""
    url = make_url(settings.database_url) if settings.database_url else _sqlite_url(settings.data_dir)
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "postgresql":
        url = url.update_query_dict({**_POSTGRES_TIMEOUTS, **url.query})
    elif url.get_backend_name() != "sqlite":
        raise StartupError("GRADMEND_DATABASE_URL must name a PostgreSQL or SQLite database.")
    elif url.database in (None, "", ":memory:"):
        raise StartupError("GRADMEND_DATABASE_URL must name a file: jobs cannot be kept in memory.")
    database = create_engine(url, pool_size=10, max_overflow=10, pool_pre_ping=True, hide_parameters=True)
    if database.dialect.name == "sqlite":
        event.listen(database, "connect", _configure_sqlite)
    return database


def cause_of(error: Exception) -> object:
    return error.orig if isinstance(error, DBAPIError) else error


def revisions() -> list[str]:
    """Of the schema, newest first."""
    return [script.revision for script in ScriptDirectory(str(_MIGRATIONS)).walk_revisions()]


def sqlite_file(data_dir: Path) -> Path:
    return data_dir / "gradmend.db"


def _sqlite_url(data_dir: Path) -> URL:
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    file = sqlite_file(data_dir)
    if not file.exists():
        file.touch(mode=0o600)  # it holds users' code
    return URL.create("sqlite", database=str(file.resolve()))


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}").close()


def _migrate(database: Engine) -> None:
    config = Config()
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    with database.begin() as connection:
        # All or nothing, and one process at a time.
        if database.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
