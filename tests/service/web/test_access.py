"""Who may see and do what, once the service has keys."""

import socket
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from service.settings import StartupError
from service.web.shares import share_job
from tests.service.harness import open_backend
from tests.service.web.driving import Forms, alert, download, field, web_service
from tests.service.web.engine import SCRIPT


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def stores(data_dir):
    with open_backend(data_dir=data_dir) as backend:
        backend.keys.create("first")
        yield backend


@pytest.fixture(scope="module")
def url(data_dir, stores):
    with web_service(data_dir) as address:
        yield address


@contextmanager
def signed_in(url, stores):
    with Forms(url) as forms:
        forms.key, secret = stores.keys.create("someone")
        assert forms.send_form("/sign-in", key=secret).status_code == 303
        yield forms


@pytest.fixture
def owner(url, stores):
    with signed_in(url, stores) as forms:
        yield forms


def test_signing_in_sharing_and_signing_out(open_page, url, stores):
    page = open_page(f"{url}/jobs")
    page.get_by_label("API key").fill("gm_wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That key is unknown or revoked.")
    page.get_by_label("API key").fill(stores.keys.create("<b>vision lab</b>")[1])
    page.keyboard.press("Enter")
    expect(page.get_by_text("You have sent nothing yet.")).to_be_visible()
    expect(page.locator(".who")).to_have_text("<b>vision lab</b>")
    assert page.evaluate("document.cookie") == ""

    page.get_by_role("link", name="New").click()
    page.get_by_label("Or paste a script").fill(SCRIPT)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#verdict")).to_contain_text("verified")
    page.get_by_role("button", name="Make a link").click()
    guest = open_page(page.get_by_label("Share link").input_value())
    assert download(guest, "Download the patch") == download(page, "Download the patch")
    expect(guest.locator("form")).to_have_count(0)
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_label("Share link")).to_have_count(0)
    assert guest.request.get(guest.url).status == 404

    cookies = page.context.cookies()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    page.context.add_cookies(cookies)
    page.goto(f"{url}/jobs")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


def test_a_job_and_a_kept_file_are_their_owners_alone(owner, url, stores):
    job = owner.start()
    kept = field(owner.send_form(files={"file": ("a.py", SCRIPT)}, from_torch="new"), "kept_file")
    owner.finished(job)
    with signed_in(url, stores) as other, Forms(url) as stranger:
        assert job not in other.get("/jobs").text
        assert "no longer kept" in alert(other.send_form(kept_file=kept))
        for visitor, status in ((other, 404), (stranger, 303)):
            assert {visitor.get(job + part).status_code for part in ("", "/live", "/patch", "/files")} == {status}
            actions = ("cancel", "erase", "again", "share", "revoke")
            assert {visitor.send_form(f"{job}/{action}", days="1").status_code for action in actions} == {status}
    assert "/shared/" not in owner.get(job).raise_for_status().text


def test_a_share_link_follows_a_running_job_and_cannot_act_on_it(owner, forms, stores, gate):
    job = owner.start(args=f"hold {gate}")
    link = share_job(stores, job.removeprefix("/jobs/"))
    assert "<form" not in forms.get(link).text + forms.get(f"{link}/live").raise_for_status().text
    assert not forms.cookies
    assert {forms.send_form(f"{link}/{action}").status_code for action in ("cancel", "again", "share")} == {404}
    gate.touch()
    assert "The patch is verified" in forms.finished(link).text
    assert forms.get(f"{link}/files").content == owner.get(f"{job}/files").raise_for_status().content
    assert [owner.send_form(f"{job}/share", days=days).status_code for days in ("0", "31", "x")] == [422] * 3


def test_a_sign_in_holds_on_another_service_until_its_key_is_revoked(owner, data_dir, stores):
    with (
        web_service(data_dir, works=False, broker_url="memory://") as second,
        Forms(second, cookies=owner.cookies) as there,
    ):
        refused = there.post("/", data={"csrf": owner.token(), "from_torch": "new"}, files={"file": ("a.py", SCRIPT)})
        assert owner.send_form(kept_file=field(refused, "kept_file")).headers["location"].startswith("/jobs/")
        stores.keys.revoke(owner.key.id)
        assert [each.get("/").headers["location"] for each in (owner, there)] == ["/sign-in"] * 2


def test_a_stranger_is_answered_before_the_upload_is_read(url):
    host, port = url.removeprefix("http://").split(":")
    headers = f"Host: {host}\r\nContent-Type: multipart/form-data; boundary=b\r\nContent-Length: 99999\r\n"
    with socket.create_connection((host, int(port)), timeout=60) as connection:
        connection.sendall(f"POST / HTTP/1.1\r\n{headers}\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 303"


@pytest.mark.parametrize(
    "headers", [{"Origin": "https://page.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}]
)
def test_another_site_cannot_send_a_form_even_with_the_token(owner, headers):
    assert owner.post("/", data={"csrf": owner.token(), "code": SCRIPT}, headers=headers).status_code == 403


def test_signing_in_changes_the_cookie_and_leads_nowhere_else(forms, stores):
    forms.token()
    before = forms.cookies["gradmend"]
    response = forms.send_form("/sign-in", key=stores.keys.create("x")[1], next="//page.example/jobs")
    assert (response.headers["location"], forms.cookies["gradmend"] == before) == ("/", False)


def test_the_cookie_is_locked_to_an_https_address(data_dir, stores):
    with web_service(data_dir, works=False, broker_url="memory://", public_url="https://mend.example") as address:
        cookie = Forms(address).get("/sign-in").headers["set-cookie"]
    assert cookie.startswith("__Host-gradmend=") and "; Secure" in cookie


@pytest.mark.parametrize(("proxies", "is_trusted"), [("10.0.0.0/8, 127.0.0.1", True), ("10.0.0.0/8", False)])
def test_the_sign_on_header_counts_only_from_a_trusted_proxy(tmp_path, monkeypatch, proxies, is_trusted):
    monkeypatch.setenv("GRADMEND_SSO_HEADER", "X-Forwarded-User")
    monkeypatch.setenv("GRADMEND_SSO_PROXIES", proxies)
    with open_backend(data_dir=tmp_path) as backend:
        backend.keys.create("first")
    named = {"X-Forwarded-User": "one@lab.example", "X-Forwarded-For": "10.0.0.1"}
    with web_service(tmp_path, works=False) as address, Forms(address, headers=named) as forms:
        assert forms.get("/jobs").status_code == (200 if is_trusted else 303)
        if is_trusted:
            job = forms.start()
            assert "one@lab.example" in forms.get(job).text
            assert forms.get(job, headers={"X-Forwarded-User": "two@lab.example"}).status_code == 404
            assert forms.get(job, headers={"X-Forwarded-User": ""}).status_code == 303
            assert forms.get(job, headers=[("X-Forwarded-User", "a"), ("X-Forwarded-User", "b")]).status_code == 400


def test_half_of_single_sign_on_stops_the_start(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADMEND_SSO_HEADER", "X-Forwarded-User")
    with pytest.raises(StartupError, match="GRADMEND_SSO_PROXIES"), web_service(tmp_path, works=False):
        pass
