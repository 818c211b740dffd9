"""Markdown, suggestions and relevance, which need no service."""

import difflib
import random
import re

import pytest
from markdown_it import MarkdownIt

from service.github import markdown as md
from service.github import static
from service.github.annotations import annotations_of
from service.github.evidence import offer_blocks, with_diff
from service.github.outcomes import Outcome, offer_of
from service.github.patches import FileChange
from service.github.relevance import touches_pytorch
from service.github.repository import ChangedFile
from service.github.suggestions import suggestions_for
from service.github.tables import EntryRow, RunRow
from tests.generated import projects
from tests.service.github.stand_in.model import committed
from worker.report import Hazard, Place, Report

PARSER = MarkdownIt().enable(["table", "strikethrough"])
PIECES = [
    *("`", "``", "```", "\n```\n", "~~~", "\n", "\r", "\r\n", " ", "    ", "\\", "|", "*", "_", "> ", "- ", "# ", "\0"),
    *("@all", "&#64;all", "#12", "GH-1", "<b>", "</details>", "<!--", "[a](b)", "![a](b)", "1. ", "12) ", "---", "a"),
    *("https://x.example", "www.x.example", "\x1b[31m", "\udcff"),
]


def test_users_text_stays_text():
    chance = random.Random(0)
    for _ in range(1500):
        raw = "".join(chance.choices(PIECES, k=chance.randint(1, 8)))
        page = md.document([md.bullets("T", [md.text(raw), f"{md.code(raw)}: {md.text(raw)}"]), md.block(raw), "end"])
        tokens = PARSER.parse(page.encode().decode())
        kinds = [
            token.type for token in tokens if token.nesting >= 0 and token.type not in ("inline", "paragraph_open")
        ]
        assert kinds == ["bullet_list_open", "list_item_open", "list_item_open", "fence"], raw
        assert tokens[-2].content == "end"
        inline = [child for token in tokens[3:] for child in token.children or ()]
        assert {child.type for child in inline} <= {"text", "code_inline"}, raw
        prose = " ".join(child.content for child in inline if child.type == "text")
        assert not re.search(r"@\w|#\d|\bGH-\d|://|\bwww\.", prose), raw


def test_a_diff_is_shown_whole_or_not_at_all_and_never_without_its_caveats():
    report = Report(verdict="verified", caveats=[f"Caveat {number} " + "é" * 300 for number in range(200)])
    for lines in (10, 3000, 30_000):
        report.set_patch(patch := b"+changed\n" * lines + b"+last\n")
        offer = offer_of(RunRow(head_sha="a" * 40), [Outcome(EntryRow(command="train.py"), report)])
        page = md.document(with_diff(offer_blocks(offer), patch))
        assert len(page.encode()) <= 65_535 and "Caveat 0" in page and re.search(r"and \d+ more", page)
        assert ("+changed" in page, "+last" in page, "too long" in page) == (lines < 30_000,) * 2 + (lines == 30_000,)


def test_annotations_keep_columns_to_one_line_and_name_a_notebooks_cell():
    spans = {
        "saved": Place(path="a.py", line=1, column=3, end_line=1, end_column=5),
        "written": Place(path="a.py", line=2, column=3, end_line=4, end_column=5),
        "needed": Place(path="a.ipynb", cell=2, line=7, column=1, end_line=7, end_column=5),
    }
    report = Report(verdict="failed", hazards=[Hazard(kind="in-place", explanation="Why.", **spans)] * 2)
    saved, written, needed = annotations_of([Outcome(EntryRow(), report)], [])
    assert (saved["start_column"], saved["end_column"]) == (3, 4) and "start_column" not in written
    assert needed["start_line"] == 1 and needed["title"].startswith("Cell 2, line 7")


def suggested(base, before, after, path="a.py"):
    """The file once its suggestions are committed, and those; or None."""
    texts = (content.decode(errors="replace").splitlines(keepends=True) for content in (base, before))
    patch = "".join(difflib.unified_diff(*texts))
    found = suggestions_for([FileChange(path, "100644", before, after)], [ChangedFile(filename=path, patch=patch)])
    return found and (committed([each.as_comment("Words") for each in found], lambda _: before)[path], found)


def test_suggestions_give_the_patch_byte_for_byte_and_never_overlap():
    chance, offered = random.Random(0), 0
    lines = [b"a = 1\n", b"\n", b"\tb  \n", b"c = '`'\n", "# é\n".encode(), *(b"x%d\n" % each for each in range(20))]

    def edited(content):
        result = content.splitlines(keepends=True)
        for _ in range(chance.randint(1, 4)):
            at = chance.randint(0, len(result))
            result[at : at + chance.randint(0, 2)] = chance.choices(lines, k=chance.randint(0, 2))
        return b"".join(result)

    for _ in range(1500):
        base = b"".join(chance.choices(lines, k=chance.randint(0, 25)))
        after = edited(before := edited(base))
        if outcome := suggested(base, before, after):
            offered += 1
            covered = [line for each in outcome[1] for line in range(each.first_line, each.last_line + 1)]
            assert outcome[0] == after and len(covered) == len(set(covered))
    assert 500 < offered < 1400


@pytest.mark.parametrize(
    ("before", "after", "path"),
    [
        (b"a\r\nb\r\n", b"a\r\nc\r\n", "a.py"),
        (b"a\nb", b"a\nc", "a.py"),
        (b"a\n", b"'''\n```\n'''\n", "a.py"),
        (b"# \xe9\na\n", b"# \xe9\nb\n", "a.py"),
        (b"\xef\xbb\xbfa\n", b"\xef\xbb\xbfb\n", "a.py"),
        (b"a\nb\n", b"a\n\n", "a.py"),
        (b"a\n", b"b\n", "a.ipynb"),
    ],
)
def test_what_a_suggestion_might_alter_is_not_suggested(before, after, path):
    assert suggested(b"", b"a\n", b"b\n")
    assert suggested(b"", before, after, path) is None


@pytest.mark.parametrize(
    ("changed", "matters"),
    [
        ("net/model.py", True),
        ("main.py", True),
        ("net/helpers.py", True),
        ("net/removed.py", True),
        ("demo.ipynb", True),
        ("gradmend.toml", True),
        ("pyproject.toml", False),
        ("tools/flashlight.py", False),
    ],
)
def test_which_changes_touch_pytorch_code(changed, matters):
    files = {
        "main.py": "from net import (\n    model,\n)\n",
        "net/model.py": "import os, torch.nn as nn\nfrom . import helpers\nfrom .removed import x\n",
        "net/helpers.py": "def act(x): ...\n",
        "demo.ipynb": '{"cells": [{"source": ["import torch\\n"]}]}',
        "tools/flashlight.py": "import os\nprint('a torch')\n",
    }
    with projects.on_disk(files) as root:
        assert touches_pytorch(root, [ChangedFile(filename=changed)]) == matters


def test_a_crash_of_the_static_check_ends_only_its_own_process(tmp_path, monkeypatch):
    (tmp_path / "crash.py").write_text("import os, signal\nos.kill(os.getpid(), signal.SIGKILL)\n")
    monkeypatch.setattr(static, "_CHILD", tmp_path / "crash.py")
    assert "too deeply nested" in static.static_findings(tmp_path, None).failure
