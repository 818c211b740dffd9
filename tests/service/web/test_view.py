"""From a report to the page."""

import random
import re

import pytest
from markupsafe import Markup

from rewriter.sources import Sources
from service.web.examples import EXAMPLES
from service.web.standalone import render_report
from service.web.view.charts import line_chart
from service.web.view.code import Listing, Mark
from service.web.view.live import live_of
from service.web.view.result import result_of
from tests.service.web.engine import MARKUP, SCRIPT, place, report_on
from worker.report import LossCurve, Report
from worker.task_spec import Progress


@pytest.fixture
def project(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    return tmp_path


def test_highlighting_and_marks_keep_any_text_as_it_is():
    chance = random.Random(0)
    pieces = ["<b>", "&amp;", '"""', "'", "#", "\n", "\t", " ", "def ", "f'{x}'", "\\", "é", "1e3", "@a", "\ufeff"]
    for _ in range(300):
        listing = Listing("".join(chance.choices(pieces, k=20)))
        for index, line in enumerate(listing.lines):
            marks = [Mark(chance.randrange(9), chance.randrange(30), "saved") for _ in range(2)]
            html = str(listing.html(index, marks))
            assert Markup(re.sub(r'</?(span|mark)( class="[\w-]+")?>', "", html)) == Markup.escape(line)


def test_any_curve_lies_inside_its_labelled_axes():
    chance = random.Random(0)
    for _ in range(300):
        centre, spread = (
            chance.choice([0, 1, -1]) * 10.0 ** chance.choice([-320, -9, -3, 0, 2, 12, 140]) for _ in "ab"
        )
        values = [centre + spread * chance.random() for _ in range(chance.choice([1, 2, 50]))]
        chart = line_chart("", "", list(enumerate([*values, *chance.choice([[], [None], [1e308]])], 1)))
        assert all(-0.01 <= float(each) <= 100.01 for each in re.findall(r"-?[\d.]+", chart.path + chart.trend))
        for ticks in (chart.x_ticks, chart.y_ticks):
            assert 2 <= len({tick.label for tick in ticks}) == len(ticks) <= 8


def test_a_curve_breaks_where_it_is_not_finite():
    chart = line_chart("", "", [(0, 0), (1, 1), (2, None), (4, 0.5)])
    assert (chart.path, chart.not_finite) == ("M0.0,100.00 25.0,0.00h0M100.0,50.00h0", 1)
    assert line_chart("", "", [(1, None)]) is None


def test_a_thinned_curve_keeps_its_true_length(project):
    report = Report(verdict="clean", losses=[LossCurve(label="a", values=[3, 2, 1], stride=500)])
    assert result_of(report, Sources(project)).charts[0].x_ticks[-1].label == "1000"


def test_each_live_run_is_a_curve_of_its_own():
    events = [("a", 5, 3), ("a", 9, 2), ("a", 2, 8), ("a", 7, 7), ("b", None, None), ("b", 8, 1)]
    live = live_of(Progress(stage="trace", message=text, updates=updates, loss=loss) for text, updates, loss in events)
    assert ([(chart.first, chart.last) for chart in live.charts], live.steps) == ([(8, 7), (3, 2)], ["a", "b"])


def test_no_text_of_a_report_becomes_markup(project):
    def marked_up(value, key=""):
        if isinstance(value, dict):
            return {name: marked_up(each, name) for name, each in value.items()}
        if isinstance(value, list):
            return [marked_up(each, key) for each in value]
        is_fixed = key in ("verdict", "kind", "fidelity", "name", "status", "choose", "sandbox")
        return f"\"'`{MARKUP}`\n{MARKUP}" if isinstance(value, str) and not is_fixed else value

    report = report_on(project)
    report.reason = ""
    for verdict in ("verified", "clean", "unverified", "rejected", "failed"):
        hostile = Report.model_validate(marked_up(report.model_dump()) | {"verdict": verdict})
        html = render_report(hostile, Sources(project))
        assert "&lt;img" in html and "<img" not in html and html.count("<script") == 1


def test_a_place_outside_the_project_is_not_read(project):
    (inner := project / "inner").mkdir()
    report = report_on(project)
    report.hazards[0].saved = place("../train.py", 2, 1, 5).model_copy(update={"source": "as reported"})
    (cause,) = result_of(report, Sources(inner)).causes
    assert [row.html for row in cause.excerpts["../train.py"]] == ["as reported"]


def test_an_unproven_patch_is_never_offered_as_a_verified_one(project):
    verified = report_on(project)
    report = verified.model_copy(update={"verdict": "unverified", "patch": "", "candidate": verified.patch})
    html = render_report(report, Sources(project))
    assert re.findall(r'download="([^"]*)"', html) == ["unverified.patch"]
    assert "could not be verified" in html

    report.candidate = report.candidate.replace("relu", "rel\ufffd")  # it lost bytes, and would not apply
    result = result_of(report, Sources(project))
    assert (result.patch, result.diff.count("added"), len(result.diff.other_reasons)) == (None, 1, 1)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_holds_the_line_that_its_card_shows(example):
    compile(example.source(), example.filename, "exec")
    assert example.culprit.encode() in example.source()
