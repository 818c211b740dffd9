"""docker-compose.yml, as Compose reads it. No container runs: its commands are started as plain processes."""

import os
import re
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from service.settings import Settings
from service.web.settings import WebSettings
from tests.scripts import training
from tests.service.fleet import Member, run_program
from tests.service.harness import REPOSITORY, Api, environment_with, eventually
from tests.service.servers import PASSWORD, free_port, postgres_program
from worker.limits import Limits
from worker.sandbox.equipment import Offer

PROGRAMS = Path(sys.executable).parent
SECRETS = {"REDIS_PASSWORD": "word-for-redis", "POSTGRES_PASSWORD": PASSWORD}


def compose(folder, variables):
    shutil.copy(REPOSITORY / "docker-compose.yml", folder)
    program = shutil.which("docker-compose", path=os.pathsep.join([f"{sys.prefix}/compose/bin", os.environ["PATH"]]))
    command = [*([program] if program else ["docker", "compose"]), "--profile", "gpu", "config"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **variables}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    result = compose(tmp_path_factory.mktemp("compose"), SECRETS)
    assert result.returncode == 0, result.stderr
    return yaml.safe_load(result.stdout)["services"]


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(tmp_path, secret):
    result = compose(tmp_path, {**SECRETS, secret: ""})
    assert result.returncode != 0
    assert secret in result.stderr


def test_each_container_gets_only_what_it_needs(services):
    assert re.search(r"^USER [1-9]\d*$", (REPOSITORY / "Dockerfile").read_text(), re.MULTILINE)
    for name, service in services.items():
        is_worker = name.endswith("worker")
        assert service["healthcheck"]["test"]
        assert service.get("user", "root") != "root" or "build" in service
        assert (service["cap_drop"], service.get("cap_add"), service.get("privileged")) == (["ALL"], None, None)
        assert ("seccomp=unconfined" in service["security_opt"]) == is_worker
        assert ("ports" in service) == (name == "service")
        if is_worker:
            assert not re.search("DATABASE|KEY|GITHUB", " ".join(service["environment"]))
            assert not set(service["networks"]) & set(services["postgres"]["networks"])
    assert services["gpu-worker"]["profiles"] == ["gpu"]


def test_no_setting_in_it_is_misspelt(services):
    known = {
        f"GRADMEND_{name.upper()}" for kind in (Settings, Limits, Offer, WebSettings) for name in kind.model_fields
    }
    names = {name for service in services.values() for name in service["environment"]}
    assert [name for name in names - known if re.match("GRADMEND_(?!GITHUB_)", name)] == []


def test_its_commands_and_settings_repair_a_script(services, postgres, tmp_path):
    key, url = secrets.token_hex(32), f"http://127.0.0.1:{(port := free_port())}"
    (tmp_path / "first_key").write_text(key)
    postgres.new_database(services["postgres"]["environment"]["POSTGRES_USER"])  # as the image does
    # Only addresses and paths differ from the file.
    here = {
        r"(?<=[@/])(redis|postgres|service)(?=:\d)|0\.0\.0\.0": "127.0.0.1",
        r"\b6379\b": f"{free_port()}",
        r"\b5432\b": f"{postgres.port}",
        r"\b8000\b": f"{port}",
        "^/run/secrets": str(tmp_path),
        "^pg_isready$": postgres_program("pg_isready"),
    }

    def moved(text):
        return re.sub(
            "|".join(f"(?P<at{n}>{old})" for n, old in enumerate(here)),
            lambda match: [*here.values()][int(match.lastgroup[2:])],
            text,
        )

    def variables(name):
        given = {variable: moved(value) for variable, value in services[name]["environment"].items()}
        return {**given, "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}", "NO_PROXY": "127.0.0.1"}

    def is_healthy(name):
        kind, *words = map(moved, services[name]["healthcheck"]["test"])
        environment = environment_with(**variables(name))
        return subprocess.run(words, shell=kind == "CMD-SHELL", env=environment, capture_output=True).returncode == 0

    assert is_healthy("postgres")
    with ExitStack() as stack, Api(url, key) as api:
        for name, extra in (("redis", ["--bind", "127.0.0.1"]), ("service", []), ("worker", [])):
            member = Member(
                tmp_path / name, run_program, [*map(moved, services[name]["command"]), *extra], variables(name)
            )
            stack.callback(member.stop)
            eventually(lambda name=name: is_healthy(name), pause=1)
        job = api.submit("train.py", training("h = first(x).tanh()\nh *= 2").encode(), wait=600).json()
    assert job["report"]["verdict"] == "verified", job["report"]["reason"]
    assert job["report"]["environment"]["sandbox"] == "bubblewrap"
