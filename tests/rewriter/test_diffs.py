import random

import pytest

from rewriter.diffs import PatchError, apply_patch, make_diff
from rewriter.sources import Sources
from rewriter.spans import Span

LINES = [b"a\n", b"b\r\n", b"\n", b"\tc\rd\n", b"\xb5\xc4\n", b"-- x\n", b"\x0c\n"]


@pytest.mark.parametrize("name", ["train.py", "my code/训练 1.py", 'odd"name.py'])
def test_git_turns_any_diff_back_into_the_same_bytes(tmp_path, name):
    rng = random.Random(0)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    for _ in range(25):
        before, after = (b"".join(rng.choices(LINES, k=rng.randint(1, 12))) + rng.choice([b"", b"end"]) for _ in "12")
        (tmp_path / name).write_bytes(before)
        if before != after:
            assert apply_patch(tmp_path, make_diff(Sources(tmp_path, {name: after}))) == {name: after}
        assert (tmp_path / name).read_bytes() == before


def test_lines_that_a_file_repeats_are_not_shown_as_changed(tmp_path):
    lines = [
        line for at in range(60) for line in (b"def f%d():\n" % at, b"  a()\n", b"  b()\n", b"  c()\n", b"  d()\n")
    ]
    (tmp_path / "t.py").write_bytes(b"".join(lines))
    lines[101], lines[104] = b"  first()\n", b"  last()\n"
    diff = make_diff(Sources(tmp_path, {"t.py": b"".join(lines)})).splitlines()[2:]
    assert [line for line in diff if line[:1] in b"+-"] == [b"-  a()", b"+  first()", b"-  d()", b"+  last()"]


@pytest.mark.parametrize(
    ("diff", "words"),
    [
        (b"", "empty"),
        (b"not a diff\n", "does not apply"),
        (b"--- a/t.py\n+++ b/t.py\n@@ -1 +1 @@\n-other\n+new\n", "t.py"),
        (b"--- /dev/null\n+++ b/../t.py\n@@ -0,0 +1 @@\n+new\n", "outside the project"),
    ],
)
def test_a_bad_patch_says_why(tmp_path, diff, words):
    (tmp_path / "t.py").write_text("old\n")
    with pytest.raises(PatchError, match=words):
        apply_patch(tmp_path, diff)


def test_a_patch_without_prefixes_applies(tmp_path):
    (tmp_path / "m").mkdir()
    (tmp_path / "m" / "t.py").write_text("old\n")
    assert apply_patch(tmp_path, b"--- m/t.py\n+++ m/t.py\n@@ -1 +1 @@\n-old\n+new\n") == {"m/t.py": b"new\n"}


def test_a_path_from_a_run_cannot_leave_the_project(tmp_path):
    (tmp_path / "secret").write_text("x")
    (project := tmp_path / "project").mkdir()
    (project / "link").symlink_to(tmp_path / "secret")
    assert [Sources(project).read(path) for path in ("../secret", "link", str(tmp_path / "secret"), "\0")] == [None] * 4


def test_a_span_is_found_again_after_lines_are_added_moved_and_edited(tmp_path):
    (tmp_path / "t.py").write_text("opt.step()\nx = f(1); y.backward()\nz = 3\n")
    edited = Sources(tmp_path, {"t.py": b"# new\n# new\nx = f(1, a=2); y.backward()\nopt.step()  # later\nz = 3\n"})
    back = [edited.locate(span, Sources(tmp_path)) for span in (Span("t.py", 3, 15, 3, 27), Span("t.py", 4, 0, 4, 10))]
    assert back == [Span("t.py", 2, 10, 2, 22), Span("t.py", 1, 0, 1, 10)]
