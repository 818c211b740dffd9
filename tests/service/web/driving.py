"""Starts the service, and uses its pages with and without a browser."""

import json
import re
import subprocess
from contextlib import contextmanager
from functools import partial

import httpx

from service.server import running_service
from service.settings import Settings
from tests.service.harness import eventually
from tests.service.web.engine import SCRIPT, engine
from worker.limits import Limits
from worker.task import JobRunner


@contextmanager
def web_service(data_dir, *, works=True, **settings):
    """Gives its URL. Only one that `works` may run at a time."""
    limits = Limits(upload_mb=3, unpacked_mb=5)
    make_runner = partial(JobRunner, engine=engine, limits=limits) if works else None
    chosen = Settings(**{"data_dir": data_dir, "database_url": None, "broker_url": None, **settings})
    with running_service("127.0.0.1", 0, chosen, limits, make_runner) as url:
        yield url


class Forms(httpx.Client):
    """Sends forms as a browser without JavaScript does."""

    def __init__(self, url, **options):
        super().__init__(base_url=url, trust_env=False, timeout=120, **options)

    def token(self):
        return field(self.get("/", follow_redirects=True), "csrf")

    def send_form(self, path="/", files=None, **fields):
        return self.post(path, data={"csrf": self.token(), **fields}, files=files)

    def start(self, files=None, **fields):
        """The path of the new job."""
        response = self.send_form(files=files, **(fields if files else {"code": SCRIPT, **fields}))
        assert response.status_code == 303, alert(response)
        return response.headers["location"]

    def finished(self, path):
        eventually(lambda: self.get(f"{path}/live").status_code == 204)
        return self.get(path)

    def received(self, path):
        """What the engine was given."""
        self.finished(path)
        return json.loads(self.get(f"/v1{path}").json()["report"]["notes"][0])

    def share(self, path, days="1"):
        assert self.send_form(f"{path}/share", days=days).status_code == 303
        return re.findall(r"/shared/[\w-]+", self.get(path).text)[-1]


def field(response, name):
    return re.search(rf'name="{name}" value="([^"]*)"', response.text)[1]


def alert(response):
    return re.search(r'class="alert[^>]*>(.*?)</div>', response.text, re.DOTALL)[1]


def download(page, name):
    """The suggested name and the bytes."""
    with page.expect_download() as saved:
        page.get_by_role("link", name=name).click()
    return saved.value.suggested_filename, saved.value.path().read_bytes()


def git_apply(folder, patch):
    subprocess.run(["git", "apply"], input=patch, cwd=folder, check=True)
