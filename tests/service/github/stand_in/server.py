"""A stand-in for GitHub on loopback, with Enterprise Server's paths. It notes each request that GitHub would fault."""

import contextlib
import hashlib
import hmac
import json
import secrets
import threading
import time
import traceback
import uuid
from collections import defaultdict
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx
import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.service.github.stand_in.description import faults_in, find_operation
from tests.service.github.stand_in.model import APP_ID, Repo, next_id
from tests.service.github.stand_in.operations import OPERATIONS, Answer, found, require

WRITES_A_MINUTE = 80


def timestamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Hub(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.url, self.secret = folder, f"http://127.0.0.1:{self.server_port}", secrets.token_hex(20)
        self.key, self.key_file = rsa.generate_private_key(65537, 2048), folder / "key.pem"
        form = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL)
        self.key_file.write_bytes(self.key.private_bytes(*form, serialization.NoEncryption()))
        self.variables = {
            "GRADMEND_GITHUB_APP_ID": str(APP_ID),
            "GRADMEND_GITHUB_PRIVATE_KEY_FILE": str(self.key_file),
            "GRADMEND_GITHUB_WEBHOOK_SECRET": self.secret,
            "GRADMEND_GITHUB_API_URL": f"{self.url}/api/v3",
        }
        self.service_url = None  # None while the service is down
        self.repos, self.tokens, self.archives = {}, {}, {}
        self.deliveries, self.manifest_codes, self.calls, self.misuses = [], [], [], []
        self.token_seconds = 3600
        self.limited_until = defaultdict(float)  # by installation
        self.before = self.after = lambda call: None  # a test's hooks around each operation, which may raise Answer
        self._webhooks = httpx.Client(trust_env=False, timeout=60)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_close(self):
        self.shutdown()
        self._webhooks.close()
        super().server_close()

    def new_repo(self, files=None, *, owner="lab", **options):
        repo = Repo(self, f"{owner}/project-{len(self.repos)}", **options)
        repo.git.commit("main", {"README.md": "A project.\n"} | (files or {}))
        return repo

    def deliver(self, event, payload):
        delivery = {"guid": str(uuid.uuid4()), "event": event, "action": payload.get("action")}
        return self.redeliver(delivery | {"body": json.dumps(payload).encode()})

    def redeliver(self, delivery):
        attempt = delivery | {"id": next_id(), "delivered_at": timestamp(time.time()), "status_code": 0}
        headers = {"X-GitHub-Event": delivery["event"], "X-GitHub-Delivery": delivery["guid"]}
        headers["X-Hub-Signature-256"] = self.signature(delivery["body"])
        response = None
        if url := self.service_url:
            with contextlib.suppress(httpx.TransportError):
                response = self._webhooks.post(f"{url}/github/webhook", content=delivery["body"], headers=headers)
                attempt["status_code"] = response.status_code
        self.deliveries.append(attempt)
        return response

    def signature(self, body):
        return "sha256=" + hmac.new(self.secret.encode(), body, hashlib.sha256).hexdigest()

    def make_token(self, repository_id):
        token, ends_at = f"ghs_{secrets.token_hex(40)}", time.time() + self.token_seconds
        self.tokens[token] = repository_id, ends_at
        return {"token": token, "expires_at": timestamp(ends_at)}

    def calls_to(self, repo, name=None):
        return [call for call in self.calls if call.repo is repo and name in (None, call.name)]

    def serve(self, method, target, authorization, body):
        address = urlsplit(target)
        require(address.path.startswith("/api/v3/"), "The path lacks the API's base")
        operation, values = find_operation(method, address.path.removeprefix("/api/v3"))
        require(operation, "There is no such operation")
        query = dict(parse_qsl(address.query))
        require(not (faults := list(faults_in(operation, values | query, body))), str(faults))
        call = SimpleNamespace(**values, name=operation["operationId"], method=method, at=time.time())
        call.hub, call.query, call.body = self, query, body
        call.repo = found([self.repos.get(f"{call.owner}/{call.repo}")]) if "repo" in values else None
        credential = authorization.partition(" ")[2]
        if call.repo:
            self._admit(call, credential)
        elif call.name != "apps/create-from-manifest":
            self._check_jwt(credential)
        self.before(call)
        self.calls.append(call)
        answer = OPERATIONS[call.name](call)
        self.after(call)
        return self._paged(answer, address.path, query) if isinstance(answer, list) else (answer, {})

    def _check_jwt(self, credential):
        try:
            required = {"require": ["iat", "exp"]}
            claims = jwt.decode(credential, self.key.public_key(), ["RS256"], required, issuer=str(APP_ID))
        except jwt.InvalidTokenError as error:
            raise Answer(401, f"A JSON web token could not be decoded: {error}", is_misuse=True) from error
        require(claims["exp"] <= time.time() + 600, "'Expiration time' claim is too far in the future")

    def _admit(self, call, credential):
        if credential not in self.tokens:
            raise Answer(401, "Bad credentials")
        repository_id, ends_at = self.tokens[credential]
        require(call.at < ends_at, "The token has expired")
        if repository_id != call.repo.id:
            raise Answer(403, "Resource not accessible by integration")
        require(call.at >= self.limited_until[call.repo.installation], "It did not wait out the rate limit")
        writes = [each for each in self.calls_to(call.repo) if each.method != "GET" and each.at > call.at - 60]
        require(len(writes) < WRITES_A_MINUTE, "You have exceeded a secondary rate limit")

    def _paged(self, items, path, query):
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", query.get("cursor", 1)))
        following = urlencode(query | {"cursor" if path.endswith("deliveries") else "page": page + 1})
        link = {"Link": f'<{self.url}{path}?{following}>; rel="next"'} if page * size < len(items) else {}
        return items[(page - 1) * size : page * size], link


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        hub, raw = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path in hub.archives:
            self.answer(200, hub.archives.pop(self.path), {})
            return
        try:
            body = json.loads(raw) if raw else None
            content, headers = hub.serve(self.command, self.path, self.headers.get("Authorization", ""), body)
            status = 201 if self.command == "POST" else 200
        except Answer as answer:
            status, content, headers = answer.status, {"message": answer.message}, answer.headers
            if answer.is_misuse:
                hub.misuses.append(f"{self.command} {self.path}: {answer.message}")
        except Exception:
            hub.misuses.append(traceback.format_exc())
            status, content, headers = 400, {}, {}
        self.answer(status, json.dumps(content).encode(), headers)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    def answer(self, status, content, headers):
        with contextlib.suppress(ConnectionError):  # a test has killed the service
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass
