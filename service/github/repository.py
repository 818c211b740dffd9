"""One repository: its pull requests, people, branches and git objects."""

from __future__ import annotations

import base64
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote

from pydantic import AliasPath, BaseModel, Field

from service.github.client import Connection, Refused

FILE_MODES = ("100644", "100755")


class Pull(BaseModel):
    state: str = "open"
    author: str | None = Field(None, validation_alias=AliasPath("user", "login"))
    head_sha: str = Field(validation_alias=AliasPath("head", "sha"))
    branch: str = Field(validation_alias=AliasPath("head", "ref"))
    head_repository: str | None = Field(None, validation_alias=AliasPath("head", "repo", "full_name"))  # or deleted
    maintainer_can_modify: bool = False

    def is_open_at(self, sha: str) -> bool:
        return self.state == "open" and self.head_sha == sha


class ChangedFile(BaseModel):
    filename: str
    previous_filename: str | None = None
    patch: str | None = None  # GitHub leaves out a large one


class TreeEntry(NamedTuple):
    mode: str
    sha: str
    size: int


@dataclass(frozen=True)
class Repository:
    api: Connection
    name: str  # owner/name
    _listings: dict[str, Any] = field(default_factory=dict)

    def path(self, rest: str) -> str:
        return f"/repos/{self.name}/{rest}"

    def pull(self, number: int) -> Pull:
        return Pull.model_validate(self.api.get(self.path(f"pulls/{number}")))

    def is_source_of(self, pull: Pull) -> bool:
        return (pull.head_repository or "").lower() == self.name.lower()

    def changed_files(self, number: int) -> list[ChangedFile]:
        return [ChangedFile.model_validate(each) for each in self.api.pages(self.path(f"pulls/{number}/files"))]

    def can_write(self, login: str | None) -> bool:
        """Asked of GitHub, since a payload's `author_association` is the same for members who can only read."""
        if not login:
            return False
        try:
            answer = self.api.get(self.path(f"collaborators/{quote(login, safe='')}/permission"))
        except Refused as refusal:
            if refusal.status == 404:
                return False
            raise
        return answer["permission"] in ("admin", "maintain", "write")

    def default_branch(self) -> str:
        return str(self.api.get(f"/repos/{self.name}")["default_branch"])

    def head_of(self, branch: str) -> str:
        return str(self.api.get(self.path(f"git/ref/heads/{quote(branch)}"))["object"]["sha"])

    def move(self, branch: str, sha: str) -> None:
        self.api.send("PATCH", self.path(f"git/refs/heads/{quote(branch)}"), sha=sha, force=False)

    def tree_of(self, commit: str) -> str:
        return str(self.api.get(self.path(f"git/commits/{commit}"))["tree"]["sha"])

    def listed(self, tree: str) -> dict[str, TreeEntry]:
        """Everything below a tree, or as much of a very large one as GitHub lists at once."""
        return dict(_entries(self._listing(tree)))

    def entry(self, tree: str, path: str) -> TreeEntry | None:
        found = self.listed(tree).get(path)
        if found or not self._listing(tree).get("truncated"):
            return found
        for name in path.split("/"):
            if not (found := dict(_entries(self.api.get(self.path(f"git/trees/{tree}")))).get(name)):
                return None
            tree = found.sha
        return found

    def blob(self, sha: str) -> bytes:
        return base64.b64decode(self.api.get(self.path(f"git/blobs/{sha}"))["content"])

    def _listing(self, tree: str) -> Any:
        if tree not in self._listings:
            self._listings[tree] = self.api.get(self.path(f"git/trees/{tree}"), recursive="1")
        return self._listings[tree]


def _entries(listing: Any) -> Iterator[tuple[str, TreeEntry]]:
    return ((each["path"], TreeEntry(each["mode"], each["sha"], each.get("size", 0))) for each in listing["tree"])
