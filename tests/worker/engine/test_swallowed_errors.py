"""Scripts that catch their own death, and so seem to end well."""

import textwrap

import pytest

from tests.scripts import PREAMBLE, added_lines, mend, training
from tests.worker.stand_ins.repos import assert_repaired, classifier

FAULT = "h = first(x).tanh()\nh *= 2"


def guarded(source, handler="print(error)", start=PREAMBLE):
    head, _, body = source.partition(start)
    return f"{head}{start}try:\n{textwrap.indent(body, '    ')}except Exception as error:\n    {handler}\n"


@pytest.mark.parametrize("handler", ["print(error)", "pass", "raise SystemExit", "exit()", "import os; os._exit(1)"])
def test_an_error_that_ends_training_is_not_hidden_by_its_handler(workshop, handler):
    report = mend(workshop, guarded(training(FAULT, after="if step == 55:\n    undefined"), handler))
    assert (report.verdict, report.reason_code) == ("unverified", "script_error")
    assert "NameError" in report.reason


def test_an_old_call_is_mended_where_the_script_leaves_through_a_clean_up(workshop):
    body = textwrap.indent(training(before="torch.ones(1).sum().data[0]").removeprefix(PREAMBLE), "    ")
    leaving = "try:\n    main()\nexcept Exception as error:\n    print(error)\nfinally:\n    exit(0)\n"
    report = mend(workshop, f"{PREAMBLE}def main():\n{body}{leaving}")
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["torch.ones(1).sum().item()"]), report.reason


def test_missing_files_are_made_up_behind_such_a_handler(workshop):
    data = """
        x, y = torch.tensor(np.load("features.npy")), torch.tensor(np.load("labels.npy"))
        loader = DataLoader(TensorDataset(x, y), 8, shuffle=True)
    """
    assert_repaired(mend(workshop, guarded(classifier(data, 6), start="TensorDataset\n\n")), "features.npy")


@pytest.mark.parametrize(
    "source",
    [
        training(FAULT) + "try:\n    plot()\nexcept Exception as error:\n    print(error)\n",
        training(FAULT, before="try:\n    resume()\nexcept Exception as error:\n    print(error)"),
        training(FAULT, after="try:\n    assert step < 59\nexcept Exception as error:\n    print(error)"),
    ],
    ids=["after", "before", "each step"],
)
def test_an_error_that_costs_no_training_stays_the_scripts_own_affair(workshop, source):
    report = mend(workshop, source)
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["h = h * 2"])


def skipping(source):
    """With a handler round each batch."""
    head, loop, body = source.partition("range(60):\n")
    return f"{head}{loop}    try:\n{textwrap.indent(body, '    ')}    except RuntimeError:\n        continue\n"


def test_a_refused_write_is_mended_behind_a_handler(workshop):
    report = mend(workshop, skipping(training(after="first.bias.mul_(0.99)")))
    assert (report.verdict, [edit.rule for edit in report.edits]) == ("verified", ["write-under-no-grad"])


def test_a_line_that_fails_after_every_step_is_no_skipped_batch(workshop):
    report = mend(workshop, skipping(training(FAULT, after="h.view(7)")))
    assert (report.verdict, report.reason_code) == ("unverified", "script_error")
    assert "In 60 of 60 tries, the script catches RuntimeError" in report.reason


def test_skipped_batches_are_counted(workshop):
    report = mend(workshop, skipping(training(f"{FAULT}\nif step % 10 == 5:\n    raise RuntimeError('too long')")))
    assert report.verdict == "verified"
    assert any(caveat.startswith("In 6 of 60 tries") for caveat in report.caveats)


def test_an_old_call_is_mended_where_hydra_prints_the_error_and_exits(workshop):
    body = textwrap.indent(training(after="order = range(3)\norder[0] = 1").removeprefix(PREAMBLE), "    ")
    report = mend(workshop, f"{PREAMBLE}import hydra\n@hydra.main(version_base=None)\ndef main(_):\n{body}main()\n")
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["order = list(range(3))"]), report.reason
