"""The forms and links of a keyless service, without a browser."""

import json

import pytest

from service.web.routes.job_list import JOBS_A_PAGE
from tests.service.harness import zipped
from tests.service.web.driving import Forms, alert, field
from tests.service.web.engine import SCRIPT, repaired

TWO_SCRIPTS = {"file": ("project.zip", zipped({"a.py": SCRIPT.encode(), "b.py": SCRIPT.encode()}))}
PATCH = "--- a/a.py\n+++ b/a.py\n@@ -3,2 +3,2 @@\n-    h += x\n+    h = h + x\n     h.sum().backward()\n"


@pytest.mark.parametrize(
    ("files", "fields", "cause"),
    [
        (None, {}, "Add a file or a folder"),
        (None, {"code": "def f(:"}, "line 1"),
        (None, {"code": SCRIPT, "device": "tpu"}, "must be one of: auto, cpu, cuda"),
        (None, {"code": SCRIPT, "command": "python 'a"}, "not quoted"),
        (None, {"code": SCRIPT, "patch": "nonsense"}, "does not apply"),
        (None, {"kept_file": "0" * 32}, "no longer kept"),
        (TWO_SCRIPTS, {"code": SCRIPT}, "both a file and pasted code"),
        ({"file": ("notes.txt", b"words")}, {}, "is not a Python script"),
        ({"folder": ("project/../../a.py", SCRIPT)}, {}, "points outside"),
        ({"file": ("big.zip", bytes(4 * 2**20))}, {}, "over 3 MB"),
    ],
)
def test_a_refusal_names_its_cause(forms, files, fields, cause):
    assert cause in alert(forms.send_form(files=files, **fields))


def test_a_patch_that_is_too_large_is_dropped_and_the_project_kept(forms):
    refused = forms.send_form(files=TWO_SCRIPTS | {"patch_file": ("fix.diff", "x" * (5 << 20))}, entry="a.py")
    assert "The patch is over 4 MB" in alert(refused)
    assert 'name="kept_patch"' not in refused.text
    sent = forms.send_form(kept_file=field(refused, "kept_file"), entry="a.py")
    assert forms.received(sent.headers["location"])["entry"] == "a.py"


def test_files_outlast_several_refusals_and_are_dropped_once_used(forms):
    refused = forms.send_form(files=TWO_SCRIPTS | {"patch_file": ("fix.diff", PATCH)}, command="python c.py --lr 1")
    kept = {name: field(refused, name) for name in ("kept_file", "kept_patch")}
    assert field(refused, "entry") == "a.py"

    refused = forms.send_form(**kept, command="python c.py --lr 1", entry="a.py", from_torch="new")
    assert "not a torch version" in alert(refused)
    assert (field(refused, "command"), field(refused, "kept_file")) == ("a.py --lr 1", kept["kept_file"])

    received = forms.received(forms.send_form(**kept, command="--lr 1", entry="a.py").headers["location"])
    assert (received["entry"], received["args"], received["patch"]) == ("a.py", ["--lr", "1"], PATCH)
    assert "no longer kept" in alert(forms.send_form(**kept, entry="a.py"))


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({}, "train.py"),
        ({"command": "python gan.py -v"}, "gan.py"),
        ({"patch": PATCH.replace("\n", "\r\n")[:-2]}, "a.py"),
    ],
)
def test_pasted_code_takes_the_name_that_is_expected(forms, fields, name):
    assert forms.received(forms.start(**fields))["files"] == [name]


def test_running_again_reuses_the_upload_the_traceback_and_if_asked_the_patch(forms):
    first = forms.start(TWO_SCRIPTS, command="a.py", patch=PATCH, traceback="RuntimeError: boom")
    forms.finished(first)
    assert "has no file" in alert(forms.send_form(f"{first}/again", command="c.py"))
    settings = {"choose": "cut", "from_torch": "0.4", "device": "cpu"}
    for judge, patch in (("yes", PATCH), ("", None)):
        again = forms.send_form(f"{first}/again", command="b.py", args="-n 'a b'", judge=judge, **settings)
        expected = {"entry": "b.py", "args": ["-n", "a b"], "patch": patch, "traceback": "RuntimeError: boom"}
        assert forms.received(again.headers["location"]).items() >= (expected | settings).items()
    own = forms.received(forms.send_form(f"{first}/again", repair="").headers["location"])
    assert (own["entry"], own["patch"]) == ("a.py", None)


def test_a_notebook_is_shown_by_its_cells_and_comes_back_whole(forms):
    cells = [{"cell_type": "markdown", "source": "Title"}, {"cell_type": "code", "source": SCRIPT.splitlines(True)}]
    notebook = json.dumps({"cells": cells, "nbformat": 4}, indent=1).encode()
    job = forms.start({"file": ("study.ipynb", notebook)})
    html = forms.finished(job).text
    assert html.count('<p class="file-name">study.ipynb, cell 2</p>') == 2
    assert "<b>Line 3.</b>" in html
    assert forms.get(f"{job}/files").content == repaired(notebook)


def test_a_forged_form_changes_nothing(forms, url, gate):
    job = forms.start(args=f"hold {gate}")
    with Forms(url) as other:
        tokens = ("", "é", other.token())
    for path in (
        "/",
        "/examples",
        "/sign-in",
        *(f"{job}/{act}" for act in ("cancel", "erase", "again", "share", "revoke")),
    ):
        for token in tokens:
            assert forms.post(path, data={"csrf": token, "code": SCRIPT, "days": "1"}).status_code == 403
    newest = forms.get("/v1/jobs").json()["jobs"][0]
    assert job.endswith(newest["id"]) and newest["state"] in ("queued", "running")


def test_every_answer_has_a_strict_policy_and_errors_are_pages(forms):
    for path, status in (
        ("/", 200),
        ("/jobs/0", 404),
        ("/jobs?before=x", 404),
        ("/shared/%00", 404),
        ("/static/site.py", 404),
    ):
        response = forms.get(path)
        assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8")
        policy = response.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy


def test_the_list_is_paged_and_an_erased_job_leaves_it_with_its_links(forms):
    jobs = [forms.start() for _ in range(JOBS_A_PAGE + 1)]
    first_page = forms.get("/jobs").text
    assert [job in first_page for job in jobs] == [False, *[True] * JOBS_A_PAGE]
    assert jobs[0] in forms.get("/jobs?before=" + first_page.partition("?before=")[2].partition('"')[0]).text
    forms.finished(jobs[-1])
    link = forms.share(jobs[-1])
    forms.send_form(f"{jobs[-1]}/erase")
    assert jobs[-1] not in forms.get("/jobs").text
    assert [forms.get(path).status_code for path in (jobs[-1], link)] == [404, 404]
