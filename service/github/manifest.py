"""Registers the App through GitHub's manifest flow, from a page on loopback that only the operator is told of."""

from __future__ import annotations

import hmac
import html
import json
import os
import secrets
import shlex
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import Any
from urllib.parse import parse_qs, quote, urlsplit

from githubkit import GitHub

from service.github.client import Connection, Refused, TryLater, configuration
from service.github.webhook import PATH
from service.settings import StartupError

KEY_FILE = "private-key.pem"
SETTINGS_FILE = "github.env"


@dataclass(frozen=True)
class Registration:
    name: str
    service_url: str
    api_url: str
    organization: str | None
    is_public: bool
    folder: Path

    def manifest(self, redirect_url: str) -> dict[str, Any]:
        return {
            "name": self.name,
            "description": "Repairs PyTorch training code, with evidence that it trains right.",
            "url": self.service_url,
            "hook_attributes": {"url": self.service_url.rstrip("/") + PATH},
            "redirect_url": redirect_url,
            "public": self.is_public,
            "default_permissions": dict.fromkeys(("checks", "contents", "issues", "pull_requests"), "write")
            | {"metadata": "read"},
            "default_events": ["check_run", "check_suite", "issue_comment", "pull_request"],
        }

    def form_url(self) -> str:
        api = urlsplit(self.api_url)
        host = api.netloc if api.path.strip("/") else api.netloc.removeprefix("api.")  # Enterprise Server has a path
        owner = f"/organizations/{quote(self.organization, safe='')}" if self.organization else ""
        return f"{api.scheme}://{host}{owner}/settings/apps/new"

    def prepare_folder(self) -> None:
        """GitHub gives the key once, so whatever would keep it from being saved must show beforehand."""
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for file in (self.folder / KEY_FILE, self.folder / SETTINGS_FILE):
                _write_private(file, "")
                file.unlink()
        except OSError as error:
            raise StartupError(f"Cannot write {error.filename}: {error.strerror}. Give another --into.") from error

    def complete(self, code: str) -> str:
        """Saves the new App's settings, and returns the address at which it is installed."""
        api = Connection(GitHub(config=configuration(self.api_url)))
        app = api.send("POST", f"/app-manifests/{quote(code, safe='')}/conversions")
        _write_private(self.folder / KEY_FILE, app["pem"])
        settings = {
            "APP_ID": app["id"],
            "PRIVATE_KEY_FILE": (self.folder / KEY_FILE).resolve(),
            "WEBHOOK_SECRET": app["webhook_secret"],
            "API_URL": self.api_url,
        }
        lines = (f"GRADMEND_GITHUB_{name}={shlex.quote(str(value))}\n" for name, value in settings.items())
        _write_private(self.folder / SETTINGS_FILE, "".join(lines))
        return f"{app['html_url']}/installations/new"


class SetupServer(ThreadingHTTPServer):
    """Its two pages lie under a random path, and it ends with the first registration."""

    def __init__(self, registration: Registration, port: int) -> None:
        registration.prepare_folder()
        try:
            super().__init__(("127.0.0.1", port), _Pages)
        except OSError as error:
            raise StartupError(f"Cannot listen on port {port}: {error.strerror}. Try another --port.") from error
        self.registration = registration
        self.secret = secrets.token_urlsafe(24)
        self.state = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self.server_port}/{self.secret}"
        self.registered: Queue[str] = Queue()

    def wait_for_registration(self) -> str:
        Thread(target=self.serve_forever, daemon=True).start()
        try:
            return self.registered.get()
        finally:
            self.shutdown()


class _Pages(BaseHTTPRequestHandler):
    server: SetupServer

    def do_GET(self) -> None:
        address = urlsplit(self.path)
        secret, _, page = address.path.lstrip("/").partition("/")
        query = {name: values[0] for name, values in parse_qs(address.query).items()}
        if not _same(secret, self.server.secret):
            self._answer(404, "<p>Open the address that <code>gradmend github setup</code> printed.</p>")
        elif not page:
            self._ask()
        elif _same(query.get("state", ""), self.server.state) and "code" in query:
            self._complete(query["code"])
        else:
            self._answer(403, "<p>This is not GitHub's answer to the form. Start again at the printed address.</p>")

    def log_message(self, format: str, *args: Any) -> None:
        """The paths are secret."""

    def _ask(self) -> None:
        registration = self.server.registration
        action = html.escape(f"{registration.form_url()}?state={self.server.state}")
        manifest = html.escape(json.dumps(registration.manifest(f"{self.server.url}/created")))
        self._answer(
            200,
            f"<p>GitHub will show what the App may do, and ask you to confirm.</p><form method=post action='{action}'>"
            f"<input type=hidden name=manifest value='{manifest}'><button>Create the App on GitHub</button></form>",
        )

    def _complete(self, code: str) -> None:
        try:
            link = self.server.registration.complete(code)
        except (Refused, TryLater) as error:
            self._answer(502, f"<p>GitHub did not hand over the App: {html.escape(str(error))}. Reload to retry.</p>")
            return
        self._answer(200, f"<p>The App's settings are saved. <a href='{html.escape(link)}'>Install it</a>.</p>")
        self.server.registered.put(link)

    def _answer(self, status: int, body: str) -> None:
        page = f"<!doctype html><html lang=en><title>gradmend</title><h1>gradmend's GitHub App</h1>{body}".encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(page)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Referrer-Policy", "no-referrer")
        self.end_headers()
        self.wfile.write(page)


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


def _write_private(file: Path, content: str) -> None:
    with open(file, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as opened:
        opened.write(content)
