"""Shows a verified patch on its pull request, and takes back what an earlier run showed."""

from __future__ import annotations

import logging
from typing import Any

from service.github import markdown as md
from service.github.client import Refused
from service.github.comments import find_own, marked, set_status
from service.github.evidence import not_covered, offer_blocks, with_diff
from service.github.outcomes import Offer
from service.github.patches import Patched
from service.github.results import HOW_TO_APPLY
from service.github.suggestions import Suggestion, suggestions_for
from service.github.tables import RunRow
from service.github.turn import Turn

log = logging.getLogger(__name__)

_HEADING = "### gradmend has a verified fix"
_BY_HAND = "Or save the diff, and run `git apply` on it at the repository's root."


def show_offer(turn: Turn, run: RunRow, offer: Offer, change: Patched) -> None:
    blocks = [_HEADING, *offer_blocks(offer)]
    suggestions = suggestions_for(change.files, turn.repository.changed_files(turn.thread.number))
    _withdraw_review(turn, run)
    if suggestions and (review_id := _review(turn, run, blocks, _comments(offer, suggestions))):
        _outdate_comment(turn, run, "The patch for it is in the review's suggestions.")
        turn.thread.review_id = review_id
    else:
        set_status(turn, with_diff([*blocks, f"{HOW_TO_APPLY} {_BY_HAND}"], offer.patch))


def withdraw_offer(turn: Turn, run: RunRow, title: str) -> None:
    _withdraw_review(turn, run)
    _outdate_comment(turn, run, f"Its check says: {title}.")


def _comments(offer: Offer, suggestions: list[Suggestion]) -> list[dict[str, Any]]:
    """The first carries the caveats, since the view of the changed files does not show a review's own text."""
    count = len(suggestions)
    words = [f"Part {number} of {count} of one verified patch: commit all or none." for number in range(1, count + 1)]
    words[0] = md.document([words[0] if count > 1 else "This is the whole verified patch.", not_covered(offer.caveats)])
    return [each.as_comment(text) for each, text in zip(suggestions, words, strict=True)]


def _review(turn: Turn, run: RunRow, blocks: list[str], comments: list[dict[str, Any]]) -> int | None:
    path, name = f"pulls/{turn.thread.number}/reviews", f"review:{run.id}"
    advice = f"Commit all of the suggestions or none: part of a repair can be worse than none. {HOW_TO_APPLY}"
    try:
        if turn.follows_a_break and (review_id := find_own(turn, path, name)):
            return review_id
        review = turn.repository.api.send(
            "POST",
            turn.repository.path(path),
            commit_id=run.head_sha,
            event="COMMENT",
            body=marked(name, [*blocks, advice]),
            comments=comments,
        )
    except Refused as refusal:
        log.info("%s: the review was refused, so the patch goes in a comment: %s", turn, refusal)
        return None
    return int(review["id"])


def _withdraw_review(turn: Turn, run: RunRow) -> None:
    """A suggestion that could still be committed would land on code that it was never verified with."""
    if turn.thread.review_id is None:
        return
    api, path = turn.repository.api, turn.repository.path
    review = path(f"pulls/{turn.thread.number}/reviews/{turn.thread.review_id}")
    with turn.optional("withdraw the earlier suggestions"):
        api.send("PUT", review, body=_outdated(run))
        for comment in list(api.pages(f"{review}/comments")):
            if comment.get("position") is not None:
                api.send("DELETE", path(f"pulls/comments/{comment['id']}"))
    turn.thread.review_id = None
    turn.save()


def _outdate_comment(turn: Turn, run: RunRow, news: str) -> None:
    set_status(turn, [f"{_outdated(run)} {news}"], only_if_there=True)


def _outdated(run: RunRow) -> str:
    return f"The patch that stood here is out of date: gradmend has since checked {run.head_sha[:7]}."
