"""`gradmend github setup`, with the test as the operator's browser."""

import html
import json
import re
import shlex
import subprocess
from pathlib import Path

import httpx
import pytest

from service.github.manifest import Registration
from tests.service.github.app import app_service
from tests.service.github.scripted import script
from tests.service.harness import GIVE_UP_SECONDS, GRADMEND, REPOSITORY, environment_with


def test_the_manifest_flow_gives_settings_that_work(hub, tmp_path):
    command = [*GRADMEND, "github", "setup", "https://ci.example/", "--org", "lab", "--into", tmp_path / "my app"]
    environment = environment_with(GRADMEND_GITHUB_API_URL=hub.variables["GRADMEND_GITHUB_API_URL"])
    options = {"cwd": REPOSITORY, "env": environment, "text": True, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **options) as setup, httpx.Client(trust_env=False, timeout=60) as browser:
        try:
            address = re.search(r"http://\S+", setup.stderr.readline())[0]
            assert browser.get(address.rpartition("/")[0]).status_code == 404
            action, manifest = map(html.unescape, re.findall(r"(?:action|value)='(.*?)'", browser.get(address).text))
            form_url, _, state = action.partition("?state=")
            manifest = json.loads(manifest)
            assert form_url == f"{hub.url}/organizations/lab/settings/apps/new"
            assert (manifest["hook_attributes"]["url"], manifest["public"]) == (
                "https://ci.example/github/webhook",
                False,
            )

            hub.manifest_codes.append("right")
            answers = (("right", "forged"), ("wrong", state), ("right", state))
            statuses = [
                browser.get(manifest["redirect_url"], params={"code": code, "state": given}).status_code
                for code, given in answers
            ]
            assert statuses == [403, 502, 200] and setup.wait(GIVE_UP_SECONDS) == 0
        finally:
            setup.kill()

    assert [file.stat().st_mode & 0o777 for file in (tmp_path / "my app").iterdir()] == [0o600, 0o600]
    saved = dict(line.split("=", 1) for line in shlex.split((tmp_path / "my app" / "github.env").read_text()))
    assert saved.keys() == hub.variables.keys()
    with app_service(hub, tmp_path / "data", saved):
        assert hub.new_repo().open_pull({"train.py": script()}).check()["conclusion"] == "success"

    again = subprocess.run(command, **options, timeout=GIVE_UP_SECONDS)
    assert again.returncode == 2 and "File exists" in again.stderr
    assert Path(saved["GRADMEND_GITHUB_PRIVATE_KEY_FILE"]).read_text() == hub.key_file.read_text()


@pytest.mark.parametrize(
    ("api_url", "site"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.lab.ghe.com", "https://lab.ghe.com"),
        ("https://api.lab.example/api/v3", "https://api.lab.example"),
    ],
)
def test_the_form_goes_to_the_site_that_the_api_belongs_to(api_url, site):
    assert (
        Registration("a", "https://ci.example", api_url, None, False, Path()).form_url() == f"{site}/settings/apps/new"
    )
