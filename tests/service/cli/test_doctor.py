import pytest
from typer.testing import CliRunner

from service.cli.main import app
from tests.service.harness import open_backend
from tests.service.servers import PASSWORD, free_port
from worker.sandbox import sandbox_problem


@pytest.fixture(autouse=True)
def ask_bubblewrap_afresh():
    sandbox_problem.cache_clear()
    yield
    sandbox_problem.cache_clear()


def doctor(folder, **variables):
    result = CliRunner().invoke(app, ["doctor", "--data", str(folder)], env=variables, catch_exceptions=False)
    assert PASSWORD not in result.output
    statuses = {words[1]: words[0] for line in result.stdout.splitlines() if len(words := line.split()) > 1}
    return result, statuses


def test_a_single_machine_is_well_and_nothing_is_made(tmp_path):
    result, statuses = doctor(tmp_path, CUDA_VISIBLE_DEVICES="")
    assert result.exit_code == 0
    assert statuses == {
        "sandbox": "ok",
        "torch": "ok",
        "Pythons": "ok",
        "GPU": "note",
        "broker": "ok",
        "database": "ok",
    }
    assert list(tmp_path.iterdir()) == []


def test_it_tells_an_empty_database_from_a_current_and_a_newer_one(tmp_path, database_url, redis_server):
    settings = {"GRADMEND_DATABASE_URL": database_url, "GRADMEND_BROKER_URL": redis_server.url}
    result, statuses = doctor(tmp_path, **settings)
    assert (result.exit_code, statuses["database"]) == (0, "note")
    assert "no worker is running" in result.stdout
    with open_backend(database_url=database_url) as backend:
        assert doctor(tmp_path, **settings)[1]["database"] == "ok"
        with backend.database.begin() as connection:
            connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    assert doctor(tmp_path, **settings)[1]["database"] == "MISSING"


def test_it_names_everything_that_is_missing_and_how_to_get_it(tmp_path):
    closed = f"127.0.0.1:{free_port()}"
    result, statuses = doctor(
        tmp_path,
        PATH=str(tmp_path),
        GRADMEND_BROKER_URL=f"redis://:{PASSWORD}@{closed}",
        GRADMEND_DATABASE_URL=f"postgresql://gradmend:{PASSWORD}@{closed}/gradmend",
        GRADMEND_SERVICE_URL=f"http://{closed}",
    )
    assert result.exit_code == 1
    assert [statuses[part] for part in ("sandbox", "broker", "database", "service")] == ["MISSING"] * 4
    for advice in ("install bubblewrap", "Start Redis", "GRADMEND_DATABASE_URL", "GRADMEND_SERVICE_URL"):
        assert advice in result.stdout


@pytest.mark.parametrize(
    ("variable", "value"), [("GRADMEND_MEMORY_MB", "plenty"), ("GRADMEND_ENVIRONMENTS", "old=/none")]
)
def test_a_bad_setting_is_named(tmp_path, variable, value):
    result, _ = doctor(tmp_path, **{variable: value})
    assert result.exit_code == 1
    assert variable in result.stdout
