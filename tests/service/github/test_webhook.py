"""The webhook's door, and the App's settings."""

import json
import subprocess
import sys
import threading

import httpx
import pytest

from service.github.events import read_event
from service.github.settings import GitHubSettings
from service.github.tables import DeliveryRow
from service.settings import StartupError
from tests.service.github.app import app_service, count, once, settle
from tests.service.github.scripted import script
from tests.service.harness import REPOSITORY, problem_of, scripted_service

COMMON = {"installation": {"id": 1}, "repository": {"id": 2, "full_name": "lab/x"}}


def post(hub, body, event="pull_request", **headers):
    signed = {"X-GitHub-Event": event, "X-GitHub-Delivery": "id", "X-Hub-Signature-256": hub.signature(body)}
    headers = signed | {name.replace("_", "-"): value for name, value in headers.items()}
    return httpx.post(f"{hub.service_url}/github/webhook", content=body, headers=headers, trust_env=False, timeout=60)


def test_only_a_whole_delivery_with_the_right_signature_is_stored(hub, tmp_path):
    body = json.dumps(COMMON | {"action": "opened", "pull_request": {"number": 1, "head": {"sha": "a"}}}).encode()
    with app_service(hub, tmp_path) as backend:
        for signature in ("", hub.signature(body + b" "), hub.signature(body).replace("sha256", "sha1"), b"\xe9"):
            assert problem_of(post(hub, body, X_Hub_Signature_256=signature)) == (401, "bad_signature")
        broken = (b"{", b"[]", b"\xff", b"[" * 100_000, b'{"action": "opened"}', body.replace(b"lab/x", b"../x"))
        assert {problem_of(post(hub, each)) for each in broken} == {(400, "bad_delivery")}
        assert problem_of(post(hub, body, X_GitHub_Delivery="")) == (400, "bad_delivery")

        large = json.dumps({"zen": "x" * 20_000_000}).encode()
        assert post(hub, large, "ping", Host="tunnel.example").json() == {"status": "ignored"}
        assert count(backend, DeliveryRow.number > 0) == 0


def test_the_answer_does_not_wait_for_github(hub, tmp_path):
    answered = threading.Event()
    hub.before = once("apps/create-installation-access-token", lambda call: answered.wait(120))
    with app_service(hub, tmp_path):
        pull = hub.new_repo().open_pull({"train.py": script()})
        assert hub.deliveries[-1]["status_code"] == 202 and not hub.calls_to(pull.repo)
        answered.set()
        pull.check()


def test_the_operator_chooses_the_accounts_and_who_gets_report_links(hub, tmp_path):
    variables = {"GRADMEND_GITHUB_ACCOUNTS": "Lab, friends", "GRADMEND_GITHUB_REPORT_LINKS": "private"}
    with app_service(hub, tmp_path, variables) as backend:
        repos = hub.new_repo(owner="others"), hub.new_repo(), hub.new_repo(private=True)
        _, public, private = (repo.open_pull({"train.py": script()}) for repo in repos)
        assert "/shared/" in private.check()["details_url"] and "/shared/" not in str(public.check())
        settle(backend)
    assert not hub.calls_to(repos[0])


def test_without_an_app_the_route_says_so_and_githubkit_is_not_loaded(tmp_path):
    with scripted_service(tmp_path) as api:
        assert problem_of(api.post("/github/webhook")) == (404, "github_not_set_up")
    probe = "import sys, service.server; sys.exit('githubkit' in sys.modules)"
    subprocess.run([sys.executable, "-c", probe], cwd=REPOSITORY, check=True)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"WEBHOOK_SECRET": ""}, "also needs GRADMEND_GITHUB_WEBHOOK_SECRET\\."),
        ({"APP_ID": "", "PRIVATE_KEY_FILE": ""}, "GRADMEND_GITHUB_APP_ID and GRADMEND_GITHUB_PRIVATE_KEY_FILE"),
        ({"PRIVATE_KEY_FILE": "/no/such.pem"}, "Cannot read GRADMEND_GITHUB_PRIVATE_KEY_FILE"),
        ({"PRIVATE_KEY_FILE": __file__}, "not an unencrypted RSA private key"),
        ({"APP_ID": "my-app"}, "GRADMEND_GITHUB_APP_ID: "),
        ({"REPORT_LINKS": "some"}, "GRADMEND_GITHUB_REPORT_LINKS: "),
    ],
)
def test_half_given_settings_stop_the_start(hub, tmp_path, changes, words):
    variables = {f"GRADMEND_GITHUB_{name}": value for name, value in changes.items()}
    with pytest.raises(StartupError, match=words), app_service(hub, tmp_path, variables):
        pass


def test_every_setting_is_in_the_manual():
    manual = (REPOSITORY / "docs" / "github-app.md").read_text()
    assert [name for name in GitHubSettings.model_fields if f"`GRADMEND_{name.upper()}`" not in manual] == []


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("/gradmend apply", "apply"),
        ("  /GradMend RUN please\r\nThanks", "run"),
        ("/gradmend apply\r\n", "apply"),
        ("/gradmend", "help"),
        ("/gradmend\napply", "help"),
        ("/gradmend applying", "help"),
        ("/gradmended run", None),
        ("Try `/gradmend apply`", None),
        ("```\n/gradmend apply\n```", None),
        (None, None),
    ],
)
def test_a_command_is_read_only_at_the_start_of_a_comment(body, kind):
    payload = {"action": "created", "issue": {"number": 1, "pull_request": {}}, "sender": {"login": "me"}}
    event = read_event("issue_comment", COMMON | payload | {"comment": {"body": body}})
    assert (event and event.kind) == kind
