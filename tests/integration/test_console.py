"""The console in Chromium, from an upload to a decision."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import KEY, as_csv, loans, ok

JOB_MILLISECONDS = 240_000


@pytest.fixture
def own_server(start_server):
    return start_server(workers=2, job_lease_seconds=30)


@pytest.fixture
def page(own_server):
    """Signed in by keyboard, on a phone's screen. A script error or a blocked resource fails."""
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on PATH")
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        page = browser.new_page(base_url=own_server.url, viewport={"width": 375, "height": 800})
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda r: r.url.startswith(own_server.url) or faults.append(r.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto("/")
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type(KEY)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Train your first model")).to_be_visible()
        yield page
        browser.close()
    assert faults == []


def press(page, name, role="button"):
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375, page.url
    page.get_by_role(role, name=name, exact=True).click(timeout=JOB_MILLISECONDS)
    page.wait_for_load_state()


def test_from_an_upload_to_a_decision(page, own_server):
    press(page, "Upload a table", "link")
    table = {"name": "Loans.csv", "mimeType": "text/csv", "buffer": as_csv(loans())}
    page.get_by_label("Table to upload").set_input_files(table)
    press(page, "Upload")
    press(page, "Train a model", "link")

    expect(page.locator("#basket")).to_be_hidden()
    page.select_option("#target", "outcome")
    page.select_option("#algorithm", "logistic")
    expect(page.locator("#event option")).to_contain_text(["good", "bad"])
    press(page, "Start training")
    expect(page.locator("#event[aria-invalid]")).to_be_focused()
    page.select_option("#event", "bad")
    press(page, "Start training")
    press(page, "Try a record", "link")

    page.get_by_label("income").fill("plenty")
    press(page, "Try it")
    expect(page.get_by_label("income")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("income").fill("30000")
    page.get_by_label("debt").fill("0.95")
    page.get_by_label("housing").select_option("rent")
    press(page, "Decide and log")
    record = {"income": 30000, "debt": 0.95, "housing": "rent"}
    (native,) = own_server.predict("loans", [record])["predictions"]
    expect(page.locator(".verdict")).to_have_text("decline")
    expect(page.locator("#answer")).to_contain_text(f"{native['probability']:.1%}")
    expect(page.locator(".reasons li")).to_have_text([r["text"] for r in native["reasons"]])

    page.goto("/models/loans")
    page.select_option("#algorithm", "naive_bayes")
    press(page, "Retrain")
    press(page, "All versions", "link")
    page.get_by_label("Reason").fill("Trying Bayes")
    press(page, "Promote")
    expect(page.locator("h1")).to_contain_text("v2 live")
    press(page, "Roll back the last promotion")
    expect(page.locator("h1")).to_contain_text("v1 live")
    assert ok(own_server.api.get("/models/loans"))["history"][1]["reason"] == "Trying Bayes"
    press(page, "Compare")
    expect(page.get_by_text("Is the difference real?")).to_be_visible(timeout=JOB_MILLISECONDS)

    page.goto("/decisions")
    page.get_by_label("Decision or label").fill("decline")
    press(page, "Search")
    expect(page.locator("tbody tr")).to_have_count(2)
    press(page, "Sign out")
    page.goto("/decisions")
    expect(page.get_by_label("API key")).to_be_visible()


def test_a_job_can_be_cancelled(page, own_server):
    page.goto(f"/datasets/{own_server.upload(loans(40_000))}/train")
    page.get_by_label("Model name").fill("slow")
    page.select_option("#target", "outcome")
    page.select_option("#event", "bad")
    press(page, "Start training")
    press(page, "Cancel the job")
    expect(page.locator("#state")).to_have_text("cancelled")
    assert ok(own_server.api.get("/models"))["total"] == 0
