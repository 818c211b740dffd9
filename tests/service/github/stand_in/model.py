"""What the stand-in holds, and what people do on it. Each action sends the webhook that GitHub would."""

import itertools
import re
from dataclasses import dataclass, field

from tests.service.github.stand_in.git import Git
from tests.service.harness import eventually

APP_ID = 4242
BOT = "gradmend[bot]"
next_id = itertools.count(5_000_000_000).__next__  # GitHub's ids have outgrown 32 bits


def user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


class Repo:
    def __init__(self, hub, name, *, private=False):
        self.hub, self.name, self.private = hub, name, private
        self.id, self.installation = next_id(), next_id()
        self.git = Git(hub.folder / name)
        self.permissions = {"writer": "write", "reader": "read"}
        self.threads = {}
        self.checks = []
        self.protected = set()
        self.longest_tree = 100_000
        hub.repos[name] = self

    def fork(self, owner):
        fork = Repo(self.hub, f"{owner}/{self.name.partition('/')[2]}")
        fork.git.run("fetch", self.git.folder, "main:main")
        return fork

    def open_pull(self, files, *, by="writer", source=None, branch="feature/new#1", **options):
        (source or self).git.commit(branch, files)
        return self.add_pull(by, source or self, branch, **options)

    def add_pull(self, by, source, branch, **options):
        pull = self.threads[len(self.threads) + 1] = Pull(self, len(self.threads) + 1, by, source, branch, **options)
        pull.sync("opened", by)
        return pull

    def open_issue(self):
        issue = self.threads[len(self.threads) + 1] = Issue(self, len(self.threads) + 1)
        return issue

    def notify(self, event, by, **payload):
        repository = {"id": self.id, "full_name": self.name, "private": self.private}
        common = {"repository": repository, "installation": {"id": self.installation}, "sender": user(by)}
        return self.hub.deliver(event, payload | common)


class Issue:
    def __init__(self, repo, number):
        self.repo, self.number = repo, number
        self.comments = []

    def say(self, body, by="writer"):
        comment = {"id": next_id(), "body": body, "user": user(by), "author_association": "MEMBER", "reactions": []}
        comment["performed_via_github_app"] = {"id": APP_ID} if by == BOT else None
        self.comments.append(comment)
        issue = {"number": self.number} | ({"pull_request": {}} if isinstance(self, Pull) else {})
        self.repo.notify("issue_comment", by, action="created", issue=issue, comment=comment)
        return comment

    @property
    def said(self):
        """By the App."""
        return [each["body"] for each in self.comments if each["user"]["login"] == BOT]

    def when_said(self, words):
        return eventually(lambda: next((body for body in self.said if words in body), None))


@dataclass(eq=False)
class Pull(Issue):
    repo: Repo
    number: int
    author: str
    source: Repo
    branch: str
    maintainer_can_modify: bool = False
    body: str = ""
    state: str = "open"
    head: str | None = None
    comments: list = field(default_factory=list)
    reviews: list = field(default_factory=list)

    def as_json(self):
        head = {"sha": self.head, "ref": self.branch, "repo": {"full_name": self.source.name}}
        shown = {name: getattr(self, name) for name in ("number", "state", "maintainer_can_modify")}
        return shown | {"head": head, "user": user(self.author)}

    def sync(self, action, by):
        before, self.head = self.head, self.source.git.resolve(f"refs/heads/{self.branch}")
        self.repo.git.run("fetch", self.source.git.folder, f"+refs/heads/{self.branch}:refs/pull/{self.number}/head")
        self.repo.notify("pull_request", by, action=action, before=before, pull_request=self.as_json())

    def push(self, files, by=None):
        self.source.git.commit(self.branch, files)
        self.sync("synchronize", by or self.author)

    def delete_branch(self):
        self.source.git.run("update-ref", "-d", f"refs/heads/{self.branch}")
        self.state = "closed"
        self.repo.notify("pull_request", self.author, action="closed", pull_request=self.as_json())

    def press(self, check, action="requested_action", by="writer"):
        pulls = [{"number": self.number}] if self.source is self.repo else []
        shown = {"head_sha": check["head_sha"], "external_id": check["external_id"], "pull_requests": pulls}
        button = {"requested_action": check["actions"][0]} if action == "requested_action" else {}
        self.repo.notify("check_run", by, action=action, check_run=shown, **button)

    def files(self):
        return self.repo.git.changed_files("main", self.head)

    def read(self, path):
        return self.repo.git.read(self.head, path)

    @property
    def checks(self):
        return [check for check in self.repo.checks if check["head_sha"] == self.head]

    def check(self, status="completed", *, count=1):
        """Waits until the head has that many checks, the last with this status."""
        return eventually(lambda: len(got := self.checks) >= count and got[-1]["status"] == status and got[-1])

    def with_suggestions(self):
        """The files as they would be if every suggestion that stands were committed."""
        comments = [comment for review in self.reviews for comment in review["comments"]]
        return committed(comments, self.read)


def committed(comments, read):
    files = {}
    for comment in sorted(comments, key=lambda each: -each["line"]):
        lines = files.setdefault(comment["path"], read(comment["path"]).split(b"\n"))
        text = re.search(r"^```suggestion\n(.*?)^```$", comment["body"], re.DOTALL | re.MULTILINE)[1]
        lines[comment.get("start_line", comment["line"]) - 1 : comment["line"]] = text.encode().split(b"\n")[:-1]
    return {path: b"\n".join(lines) for path, lines in files.items()}
