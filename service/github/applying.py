"""Commits a verified patch to its pull request's branch."""

from __future__ import annotations

from rewriter.diffs import PatchError
from service.github import markdown as md
from service.github.client import Refused
from service.github.events import Event
from service.github.evidence import offer_blocks, with_diff
from service.github.outcomes import Offer, offer_of, outcomes_of
from service.github.patches import commit_message, make_commit, patched
from service.github.repository import Pull, Repository
from service.github.tables import RunRow, RunState
from service.github.turn import Turn

_RUN_AGAIN = "Comment `/gradmend run` to check the head again."


def apply_offer(turn: Turn, event: Event) -> list[str]:
    """Returns the answer for whoever asked."""
    pull = turn.repository.pull(turn.thread.number)
    if any(run.commit_sha == pull.head_sha and event.head_sha in (None, run.head_sha) for run in turn.runs[-1:]):
        return [_applied(pull.head_sha)]
    if pull.state != "open":
        return [_not_applied("the pull request is closed, or its branch is deleted.")]
    run = turn.last_run
    if run and (run.head_sha != pull.head_sha or event.head_sha not in (None, run.head_sha)):
        return [_not_applied("the branch has moved since that check. A patch goes only on the commit that it fits.")]
    if run and run.offered_job_id is None and run.state != RunState.DONE:
        return [_not_applied("the check of this commit has not ended yet.")]
    offer = run and offer_of(run, outcomes_of(run, turn.backend.jobs))
    if not run or not run.offered_job_id:
        return [_not_applied("this commit has no verified patch.")]
    if not offer or offer.entry.job_id != run.offered_job_id:
        return [_not_applied(f"the job that held the patch has been erased. {_RUN_AGAIN}")]
    if pull.head_repository is None:
        return _by_hand(offer, "the fork is deleted.")
    if not turn.repository.is_source_of(pull) and not pull.maintainer_can_modify:
        return _by_hand(offer, "the App cannot push to this fork, which does not allow edits by maintainers.")
    try:
        return [_applied(_push(turn, run, offer, pull, Repository(turn.repository.api, pull.head_repository)))]
    except PatchError as error:
        return [_not_applied(md.text(str(error)))]
    except Refused as refusal:
        if "fast forward" in str(refusal).replace("-", " "):
            return [_not_applied("the branch moved while the commit was being made. Its new head gets a check.")]
        place = "branch" if turn.repository.is_source_of(pull) else "fork"
        return _by_hand(offer, f"GitHub refuses the App a push to this {place}: {md.text(str(refusal))}.")


def _push(turn: Turn, run: RunRow, offer: Offer, pull: Pull, target: Repository) -> str:
    if run.commit_sha is None:
        change = patched(turn.repository, run.head_sha, offer.patch)
        run.commit_sha = make_commit(target, change, commit_message("Repair the training code", offer))
        turn.save(run)
    # The commit's only parent is the verified head, so without force it cannot land on a later one.
    target.move(pull.branch, run.commit_sha)
    return run.commit_sha


def _applied(sha: str) -> str:
    return f"The verified patch is applied, as {sha}."


def _not_applied(reason: str) -> str:
    return f"Nothing was applied: {reason}"


def _by_hand(offer: Offer, reason: str) -> list[str]:
    how = "To apply it yourself, save the diff as `gradmend.patch`, and run this at the root of the branch:"
    commands = md.block('git apply gradmend.patch\ngit commit -am "Repair the training code"\ngit push', "sh")
    return with_diff([_not_applied(reason), *offer_blocks(offer), how, commands], offer.patch)
