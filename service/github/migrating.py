"""Opens the pull request that `/gradmend migrate` asks for."""

from __future__ import annotations

from service.github import markdown as md
from service.github.client import Refused
from service.github.evidence import offer_blocks
from service.github.outcomes import Offer
from service.github.patches import Patched, commit_message, make_commit
from service.github.tables import RunRow
from service.github.turn import Turn

_TITLE = "Migrate the training code to current PyTorch"


def open_migration(turn: Turn, run: RunRow, offer: Offer, change: Patched) -> int:
    """Returns the pull request's number. Asked twice for one commit, it opens one."""
    repository, branch = turn.repository, f"gradmend/migrate-{run.head_sha[:7]}"
    owner = repository.name.partition("/")[0]
    if run.commit_sha is None:
        run.commit_sha = make_commit(repository, change, commit_message(_TITLE, offer))
        turn.save(run)
    try:
        repository.api.send("POST", repository.path("git/refs"), ref=f"refs/heads/{branch}", sha=run.commit_sha)
    except Refused as refusal:
        if "already exists" not in str(refusal):
            raise
        for pull in repository.api.pages(repository.path("pulls"), head=f"{owner}:{branch}", state="open"):
            return int(pull["number"])
        if repository.tree_of(repository.head_of(branch)) != repository.tree_of(run.commit_sha):
            raise Refused(refusal.status, f"The branch {branch} holds other work. Delete it, and ask again") from None
    body = md.document([f"Asked for in #{turn.thread.number}.", *offer_blocks(offer)])
    pull = repository.api.send(
        "POST", repository.path("pulls"), title=_TITLE, head=branch, base=run.migrates, body=body
    )
    return int(pull["number"])
