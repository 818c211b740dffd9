import pytest

from tests.scripts import added_lines, judge_edit, mend
from tests.worker.stand_ins.repos import with_own_data

SETUP = """
    import wandb

    def report(values):
        wandb.log(values)

    def tune(values):
        optimizer.param_groups[0]["lr"] /= 1 + len(values)

    def watch(values):
        report(values)
        optimizer.param_groups[0]["lr"] /= values.get("style", 1)
"""


def failing(call, parts="dict(main=loss)"):
    values = '{"total": parts["main"].item(), "style": parts["style"].item(), "edge": parts["edge"]}'
    return with_own_data(
        SETUP.partition("    def watch")[0] if call != "watch" else SETUP,
        epoch_end=f"parts = {parts}\n{call}({values})",
    )


def test_entries_that_a_logging_call_cannot_read_are_left_out(workshop):
    report = mend(workshop, failing("report"))
    assert report.verdict == "verified", report.reason
    assert added_lines(report.patch) == ["h = h * 2", 'report({"total": parts["main"].item()})']


@pytest.mark.parametrize(
    "source",
    [failing("tune"), failing("watch"), failing("report", '{"main": loss, f"class{epoch}": 0}')],
    ids=["no logger", "read back", "keys from data"],
)
def test_a_call_that_may_do_more_than_log_is_left_to_its_author(workshop, source):
    report = mend(workshop, source)
    assert (report.verdict, report.reason_code) == ("unverified", "script_error")
    assert "drop-log-entries" not in [edit.rule for edit in report.edits]


def test_a_right_patch_that_leaves_it_is_not_rejected(workshop):
    report = judge_edit(workshop, failing("report"), ("h *= 2", "h = h * 2"))
    assert (report.verdict, report.reason_code) == ("unverified", "script_error")
