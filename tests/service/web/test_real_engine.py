"""A browser, `gradmend serve` and real torch."""

import difflib

from playwright.sync_api import expect

from service.web.examples import EXAMPLES
from tests.service.web.driving import download, git_apply

EXAMPLE = EXAMPLES[0]


def test_an_example_comes_back_verified_and_its_patch_applies(served, open_page, tmp_path):
    page = open_page(str(served.api.base_url))
    page.get_by_role("button", name=EXAMPLE.title).click()
    expect(page.locator("#verdict")).to_be_visible()
    assert "The patch is verified" in page.locator("#verdict").inner_text()
    expect(page.locator(".cause mark.written")).to_have_text(EXAMPLE.culprit)
    expect(page.locator(".agreement tr.good").first).to_be_visible()
    (script := tmp_path / EXAMPLE.filename).write_bytes(EXAMPLE.source())
    git_apply(tmp_path, download(page, "Download the patch")[1])
    assert script.read_bytes() == download(page, "Repaired file")[1] != EXAMPLE.source()


def test_a_pasted_patch_that_cuts_the_gradient_is_rejected(served, open_page):
    source = EXAMPLE.source().decode()
    wrong = source.replace("out += x", "out = out + x.detach()")
    diff = difflib.unified_diff(source.splitlines(True), wrong.splitlines(True), "a/net.py", "b/net.py")
    page = open_page(str(served.api.base_url))
    page.get_by_label("Or paste a script").fill(source)
    page.get_by_text("Add a traceback").click()
    page.locator("[name=patch]").fill("".join(diff))
    page.get_by_role("button", name="Find the fault").click()
    expect(page.locator("#verdict")).to_be_visible()
    assert page.locator("#verdict").inner_text() == "This patch is wrong. Do not apply it."
    expect(page.locator("#diff ins")).to_have_text("out = out + x.detach()")
    expect(page.locator(".agreement tr.bad").first).to_contain_text("differs")
    expect(page.locator("a[download], #diff .tag")).to_have_count(0)
    assert served.api.get(f"{page.url}/patch").status_code == 404
