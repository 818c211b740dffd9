"""The other tests prove something only if the stand-in refuses what GitHub would."""

import pytest

from service.github.client import App, Refused, TryLater
from service.github.settings import Credentials
from tests.service.github.stand_in.model import APP_ID


def connected(hub, repo, app_id=APP_ID):
    credentials = Credentials(str(app_id), hub.key_file.read_text(), hub.secret)
    app = App(credentials, hub.variables["GRADMEND_GITHUB_API_URL"])
    return app.in_repository(repo.installation, repo.id, lambda: None)


def test_it_checks_the_jwt_and_the_tokens_scope(hub):
    repo, other = hub.new_repo(), hub.new_repo()
    with connected(hub, repo, app_id=1) as api, pytest.raises(TryLater, match="id or key"):
        api.get(f"/repos/{repo.name}")
    assert "issuer" in hub.misuses.pop()
    with connected(hub, repo) as api, pytest.raises(Refused, match="not accessible"):
        api.get(f"/repos/{other.name}")


def test_it_holds_requests_to_the_description_and_the_limits(hub):
    repo = hub.new_repo()
    pull = repo.open_pull({"a.py": "a = 1\n"})
    check = {"name": "a", "head_sha": pull.head}
    mark = {"path": "a.py", "start_line": 1, "end_line": 1, "annotation_level": "notice", "message": "a"}
    outside = {"commit_id": pull.head, "event": "COMMENT", "comments": [{"path": "a.py", "line": 2, "body": "a"}]}
    with connected(hub, repo) as api:
        for path, body in (
            ("check-runs", {"name": "a"}),
            ("check-runs", check | {"stauts": "queued"}),
            ("check-runs", check | {"output": {"title": "a", "summary": "a", "annotations": [mark] * 51}}),
            ("check-runs", check | {"actions": [{"label": "a" * 21, "description": "a", "identifier": "a"}]}),
            ("issues/1/comments", {"body": "a" * 65_537}),
            ("pulls/1/reviews", outside),
            ("no-such-thing", {}),
        ):
            with pytest.raises(Refused, match="422"):
                api.send("POST", f"/repos/{repo.name}/{path}", **body)
            assert path in hub.misuses.pop()
        assert api.send("POST", f"/repos/{repo.name}/check-runs", **check)["id"]
