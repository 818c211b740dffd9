"""Services and workers as processes of their own, on a real Redis and PostgreSQL, with the scripted engine."""

import multiprocessing
import os
import secrets
import signal
import tempfile
from contextlib import ExitStack, suppress

import httpx

from tests.service import scripted_cli
from tests.service.harness import GIVE_UP_SECONDS, Api, environment_with, eventually
from tests.service.servers import free_port

# Importing takes seconds, and members start often, so each is a fork of one process that has done only that.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload([__name__, "celery.apps.worker", "kombu.transport.redis"])


def _become(target, words, environment, log):
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    target(words)


def run_program(words):
    os.execvp(words[0], words)


class Member:
    """A process that shares no folder with the others."""

    def __init__(self, folder, target, words, variables):
        self.log, self.scratch = folder / "log", folder / "tmp"
        self.scratch.mkdir(parents=True)
        self.log.touch()
        environment = environment_with(TMPDIR=str(self.scratch), XDG_DATA_HOME=str(folder), **variables)
        self._arguments = (target, words, environment, self.log)
        self.start()

    def start(self):
        self.process = _processes.Process(target=_become, args=self._arguments)
        self.process.start()

    def stop(self, stop_signal=signal.SIGKILL):
        if self.process.is_alive():
            os.kill(self.process.pid, stop_signal)
        self.process.join(GIVE_UP_SECONDS)
        return self.process.exitcode

    def await_health(self):
        def is_up():
            assert self.process.is_alive(), self.log.read_text()
            with suppress(httpx.TransportError):
                return self.api.get("/healthz").is_success

        eventually(is_up, pause=0.2)


class Fleet(ExitStack):
    """Keywords are environment variables."""

    def __init__(self, folder, redis, database_url, **variables):
        super().__init__()
        self.key = secrets.token_hex(32)
        self._folder, self._database_url = folder, database_url
        self._variables = {"GRADMEND_BROKER_URL": redis.url, **variables}
        self.services, self.workers = [], []
        (folder / "key").write_text(self.key + "\n")

    def add_service(self):
        port = free_port()
        service = self._add(
            self.services,
            ["serve", "--port", str(port)],
            GRADMEND_DATABASE_URL=self._database_url,
            GRADMEND_FIRST_KEY_FILE=str(self._folder / "key"),
        )
        service.url = f"http://127.0.0.1:{port}"
        service.api = self.enter_context(Api(service.url, self.key))
        service.await_health()
        return service

    def add_worker(self, service, **variables):
        return self._add(self.workers, ["worker", "--no-sandbox"], GRADMEND_SERVICE_URL=service.url, **variables)

    def _add(self, group, arguments, **variables):
        folder = self._folder / f"{arguments[0]}-{len(group)}"
        member = Member(folder, scripted_cli.main, arguments, self._variables | variables)
        self.callback(member.stop)
        group.append(member)
        return member
