import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import program, synthetic

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.slow
def test_signing_in_explaining_teaching_and_labelling_a_cluster(daemon):
    chromium, running = program("chromium", "chromium"), daemon(env={"STREAMNB_TOKEN": "s3cret"})
    running.http.headers["Authorization"] = "Bearer s3cret"
    running.post([*synthetic(150), *({"text": row["text"]} for row in synthetic(150, 150))])
    with sync_playwright() as playwright:
        page, asked, faults = playwright.chromium.launch(executable_path=chromium).new_page(), [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(f"http://127.0.0.1:{running.port}/")
        page.get_by_label("Token").fill("s3cret")
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("img", name="Recent accuracy")).to_be_visible()

        page.get_by_label("Message").fill(f"spam1 spam2 {MARKUP}")
        page.get_by_role("button", name="Explain").click()
        expect(page.locator("#answer")).to_contain_text("says spam")
        expect(page.locator("#terms")).to_contain_text("spam1")
        page.get_by_label("True label").fill(MARKUP)
        page.get_by_role("button", name="Teach").click()
        expect(page.locator("#models")).to_contain_text(f"{MARKUP} 1")

        row = page.locator("#clusters tr").first
        row.get_by_role("textbox").fill("<b>bold</b>")
        row.get_by_role("button", name="Label").click()
        expect(page.locator("#clusters")).to_contain_text("<b>bold</b>")
        assert running.model()["classes"]["<b>bold</b>"] > 50
        assert page.locator("img, b").count() == 0
        page.get_by_role("button", name="Undo").click()
        expect(page.locator("#models")).not_to_contain_text("bold")
    assert not faults
    assert all(url.startswith(f"http://127.0.0.1:{running.port}/") for url in asked)
