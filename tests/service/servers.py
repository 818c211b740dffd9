"""A real Redis and a real PostgreSQL, each on a free loopback port, to stop and start again at will."""

import glob
import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import redis

from tests.service.harness import GIVE_UP_SECONDS, eventually

PASSWORD = "only-for-tests"
_LOW_PORTS = range(20_000, 32_000)
_ports = itertools.count(os.getpid() * 97)


def free_port():
    """Below those that the kernel hands out, so that no client takes it while its server is down."""
    while True:
        port = _LOW_PORTS[next(_ports) % len(_LOW_PORTS)]
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port


class Server:
    stop_signal = signal.SIGKILL
    user = None

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="gradmend-server-"))
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        log = self.folder / "log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                self.command(), cwd=self.folder, user=self.user, stdout=output, stderr=output
            )

        def is_up():
            assert self._process.poll() is None, log.read_text()
            return self.answers()

        eventually(is_up)

    def stop(self):
        """As in a crash."""
        self._process.send_signal(self.stop_signal)
        self._process.wait(GIVE_UP_SECONDS)


class Redis(Server):
    """It saves nothing, so a restart empties it."""

    @property
    def url(self):
        return f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"

    def command(self):
        return [
            "redis-server",
            "--bind",
            "127.0.0.1",
            "--port",
            str(self.port),
            "--requirepass",
            PASSWORD,
            "--save",
            "",
        ]

    def client(self):
        return redis.Redis.from_url(self.url, retry=None)

    def answers(self):
        try:
            with self.client() as client:
                return client.ping()
        except redis.ConnectionError:
            return False

    def flush(self):
        with self.client() as client:
            client.flushall()


class Postgres(Server):
    stop_signal = signal.SIGQUIT  # every backend exits at once, and the next start replays the log
    user = "nobody" if os.geteuid() == 0 else None  # it will not run as root

    def __init__(self):
        super().__init__()
        self._names = (f"test_{number}" for number in itertools.count())
        if self.user:
            os.chown(self.folder, pwd.getpwnam(self.user).pw_uid, -1)
        initdb = [postgres_program("initdb"), "-D", "data", "-U", "gradmend", "-A", "trust", "-E", "UTF8"]
        subprocess.run(
            [*initdb, "--no-locale", "--no-sync"], cwd=self.folder, user=self.user, check=True, capture_output=True
        )

    def command(self):
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", "fsync=off"]
        return [postgres_program("postgres"), *options]

    def answers(self):
        try:
            psycopg.connect(self._url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True

    def new_database(self, name=None):
        """The URL of an empty database."""
        name = name or next(self._names)
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://gradmend@127.0.0.1:{self.port}/{name}"


def postgres_program(name):
    """Debian keeps the server's programs off the PATH."""
    folders = [*sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True), os.environ["PATH"]]
    program = shutil.which(name, path=os.pathsep.join(folders))
    assert program, "PostgreSQL is not installed. `make setup` installs it."
    return program
