"""The pages in a real browser."""

import io
import re
import zipfile

import pytest
from playwright.sync_api import expect

from rewriter.sources import Sources
from service.web.standalone import render_report
from tests.service.harness import eventually, zipped
from tests.service.web.driving import download, git_apply
from tests.service.web.engine import MARKUP, SCRIPT, repaired, report_on

PHONE = {"width": 360, "height": 720}


def send(page):
    page.get_by_role("button", name="Find the fault").click()


def upload(page, name, content):
    page.get_by_label("Choose files").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})


def expect_verified(page):
    expect(page.get_by_role("heading", level=1)).to_contain_text("The patch is verified")


@pytest.fixture
def folder(tmp_path):
    for name in ("train.py", "nets/block.py", ".git/config"):
        (tmp_path / "my project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "my project" / name).write_text(SCRIPT)
    return tmp_path / "my project"


def test_pasted_code_gives_the_whole_result_by_keyboard_alone(open_page, url, tmp_path):
    page = open_page(url, permissions=["clipboard-read", "clipboard-write"])
    stops = []
    while stops[-1:] != ["code"] and len(stops) < 12:
        page.keyboard.press("Tab")
        stops.append(page.evaluate("document.activeElement.name"))
    assert stops[-3:] == ["file", "folder", "code"]
    page.keyboard.insert_text(SCRIPT)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect_verified(page)

    expect(page.locator(".cause mark")).to_have_text(["relu(x)", "h += x", "h.sum().backward()"])
    expect(page.locator(".pin")).to_have_text(["1saved here", "2overwritten here", "3needed here"])
    expect(page.locator("#diff ins")).to_have_text("h = h + x")
    expect(page.locator("#diff mark")).to_have_text(["+=", "= h +"])
    expect(page.locator(".verdict")).to_contain_text("run on the CPU")
    expect(page.locator(".reasons li")).to_have_text("exact Line 3. Give h a new tensor.")
    expect(page.locator(".chart .axis")).to_have_text(["Backward pass", "Loss"])
    for heading, text in [
        ("Gradient agreement", "model.head"),
        ("Tried and rejected", "The hazard remains"),
        ("What was faked", "no worker processes"),
        ("What was not checked", "run on the CPU"),
    ]:
        expect(page.get_by_role("region", name=heading)).to_contain_text(text)

    name, patch = download(page, "Download the patch")
    (tmp_path / "train.py").write_text(SCRIPT)
    git_apply(tmp_path, patch)
    assert (name, (tmp_path / "train.py").read_bytes()) == ("gradmend.patch", repaired(SCRIPT.encode()))
    page.get_by_role("button", name="Copy the patch").press("Enter")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == patch.decode()


def test_an_uploaded_file_comes_back_byte_for_byte(page):
    source = (SCRIPT + "# 训练模型，计算损失函数的梯度\n").replace("\n", "\r\n").encode("gbk")  # noqa: RUF001
    upload(page, "训练.py", source)
    expect(page.locator("#chosen")).to_have_text("训练.py: 1 kB")
    send(page)
    expect_verified(page)
    expect(page.locator("#diff")).to_contain_text("训练模型")
    expect(page.get_by_role("button", name="Copy the patch")).to_have_count(0)
    assert download(page, "Repaired file") == ("训练.py", repaired(source))


def test_a_dropped_folder_offers_its_scripts_and_is_sent_once(page, folder):
    box = page.locator("#drop").bounding_box()
    dragged = {
        "x": box["x"] + 20,
        "y": box["y"] + 20,
        "data": {"items": [], "files": [str(folder)], "dragOperationsMask": 1},
    }
    devtools = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": kind, **dragged})
    expect(page.locator("#chosen")).to_have_text("my project: 2 files, 1 kB")
    send(page)
    expect(page.get_by_label("Use my project.zip")).to_be_checked()
    page.get_by_role("radio", name="nets/block.py").check()
    page.get_by_role("button", name="Run this one").click()
    expect_verified(page)
    name, archive = download(page, "Repaired files")
    with zipfile.ZipFile(io.BytesIO(archive)) as members:
        files = {member: members.read(member) for member in members.namelist()}
    assert (name, files) == (
        "repaired-files.zip",
        dict.fromkeys(["nets/block.py", "train.py"], repaired(SCRIPT.encode())),
    )


def test_a_folder_is_sent_and_followed_without_javascript(open_page, url, folder, gate):
    page = open_page(url, java_script_enabled=False)
    page.get_by_label("Choose a folder").set_input_files(folder)
    page.get_by_label("Command line").fill("train.py")
    send(page)
    expect_verified(page)
    expect(page.get_by_role("region", name="Notes")).to_contain_text('"files": ["nets/block.py", "train.py"]')
    page.get_by_label("More arguments").fill(f"hold {gate}")
    page.get_by_label("More arguments").press("Enter")
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    gate.touch()
    expect_verified(page)
    expect(page.get_by_role("region", name="Notes")).to_contain_text('"choose": null')


def test_progress_is_live_and_a_job_can_be_cancelled(open_page, url, forms, gate):
    running = open_page(url + forms.start(args=f"hold {gate}"))
    expect(running.locator("[aria-current=step]")).to_have_text("Verify")
    expect(running.get_by_role("status")).to_contain_text(f"Training {MARKUP}")

    def points():
        return running.locator(".curve").first.get_attribute("d").count(",")

    before = points()
    eventually(lambda: points() > before)
    running.reload()
    assert points() > before

    second, third = open_page(url + forms.start()), open_page(url + forms.start())
    expect(third.get_by_role("heading", level=1)).to_have_text("Number 2 in the queue")
    second.get_by_role("button", name="Cancel").click()
    expect(second.get_by_role("heading", level=1)).to_contain_text("was stopped")
    expect(third.get_by_role("heading", level=1)).to_have_text("Next in the queue")
    gate.touch()
    expect_verified(running)
    expect_verified(third)


def test_a_bad_upload_keeps_what_was_typed(page):
    upload(page, "project.zip", zipped({"train.py": SCRIPT.encode()})[:40])
    page.get_by_text("Add a traceback").click()
    typed = {"command": 'train.py --name "a&b"', "traceback": f"\n</textarea>{MARKUP}", "from_torch": "1.4"}
    for name, value in typed.items():
        page.locator(f"[name={name}]").fill(value)
    page.get_by_label("Device").select_option("cpu")
    send(page)
    expect(page.locator(".alert")).to_contain_text("Cannot unpack 'project.zip'")
    expect(page.locator(".alert")).to_be_focused()
    for name, value in (typed | {"device": "cpu"}).items():
        expect(page.locator(f"[name={name}]")).to_have_value(value)
    expect(page.get_by_text("already uploaded")).to_have_count(0)

    upload(page, "huge.zip", bytes(4 * 1024 * 1024))
    expect(page.locator("#too-much")).to_contain_text("over 3 MB")
    assert not page.evaluate("document.forms.submit.checkValidity()")
    page.get_by_role("button", name="Remove").click()
    assert page.evaluate("document.forms.submit.checkValidity()")


def test_markup_in_names_source_and_output_stays_text(page):
    name = "<img src=x onerror=alert(1)>'.py"
    upload(page, name, SCRIPT.replace("h += x", f"h += x  # {MARKUP}").encode())
    send(page)
    expect_verified(page)
    expect(page.locator(".file-name")).to_have_text([name, name])
    expect(page.locator("#diff ins")).to_contain_text(MARKUP)
    expect(page.locator("main img, main script")).to_have_count(0)

    page.get_by_label("More arguments").fill("fail")
    page.get_by_role("button", name="Run again").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("No patch was found.")
    assert page.locator(".output").inner_text() == f"99%\n</pre>{MARKUP}"
    assert page.locator(".verdict .more").inner_text() == "[data]\nshape = [3, 8]"
    expect(page.locator("main img, main script")).to_have_count(0)

    page.get_by_role("link", name="Jobs").click()
    expect(page.locator("tbody tr").first).to_contain_text(re.compile(f"failed\\s+{re.escape(name)}"))
    expect(page.locator("main img, main script")).to_have_count(0)


def test_an_alternative_is_one_click_away(open_page, url, forms):
    page = open_page(url + forms.start(from_torch="1.4"))
    page.get_by_role("button", name="Use this repair").click()
    expect(page.get_by_role("region", name="Notes")).to_contain_text('"choose": "recompute", "from_torch": "1.4"')


def test_every_page_fits_a_phone_in_light_and_dark(open_page, url, forms):
    long_line = SCRIPT.replace("h += x", f"h += x  # {'w' * 200}")
    job = forms.start({"file": (f"{'n' * 120}.py", long_line)})
    forms.finished(job)
    page, backgrounds = open_page(url, viewport=PHONE), set()
    for path in ("/", job, "/jobs", forms.share(job)):
        page.goto(url + path)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], path
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_the_html_file_needs_nothing_beside_it(open_page, folder, tmp_path):
    (folder / "nets" / "block.py").unlink()
    (folder / ".git" / "config").unlink()
    report = report_on(folder)
    (tmp_path / "result.html").write_text(render_report(report, Sources(folder)), encoding="utf-8")
    page = open_page((tmp_path / "result.html").as_uri(), offline=True)
    expect_verified(page)
    expect(page.locator(".verdict")).to_have_css("display", "grid")
    expect(page.get_by_role("button", name="Copy the patch")).to_be_visible()
    assert download(page, "Download the patch") == ("gradmend.patch", report.patch_bytes())
    assert download(page, "Repaired file") == ("train.py", repaired(SCRIPT.encode()))


def test_the_api_can_be_tried_at_docs_with_nothing_from_another_host(open_page, url):
    page = open_page(f"{url}/docs")
    page.get_by_text("Check the service and its database").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"ok"')
