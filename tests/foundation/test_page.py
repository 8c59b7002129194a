import shutil

import pytest
from playwright.sync_api import sync_playwright

import pathsure


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens the report on some files, and fails the test on any script error or request."""
    problems = []

    def open_page(files, width=1200):
        file = tmp_path / "report.html"
        pathsure.report(files, out=file)
        page = browser.new_page(viewport={"width": width, "height": 900})
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda request: request.url != file.as_uri() and problems.append(request.url))
        page.goto(file.as_uri())
        page.wait_for_selector(".js-plotly-plot .main-svg")
        return page

    yield open_page
    assert problems == []


def test_the_page_opens_with_the_answer_fits_a_phone_and_zooms(open_report, tmp_path):
    pathsure.simulate.on_off(out=tmp_path / "one.csv")
    page = open_report(tmp_path / "one.csv", width=390)
    assert "long-run loss lies between" in page.locator(".answer").first.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    timeline = page.locator(".js-plotly-plot").first
    timeline.scroll_into_view_if_needed()
    box = timeline.locator(".nsewdrag").first.bounding_box()
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + box["width"] / 4, middle)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, middle, steps=3)
    page.mouse.up()
    start, end = timeline.evaluate("chart => chart.layout.xaxis.range")
    assert end - start < 400


def test_many_paths_sort_by_value_and_names_stay_text(open_report, tmp_path):
    name = "<img src=x onerror=alert(1)><a href=x>link</a>"
    lines = [
        f"{t},{'' if t % step == 0 else 5},{path}"
        for path, step in (("a", 9), (name, 2), ("c", 50))
        for t in range(200)
    ]
    (tmp_path / "many.csv").write_text("\n".join(["time,rtt_ms,path", *lines]) + "\n")
    page = open_report(tmp_path / "many.csv")
    table = page.locator("table").first
    assert table.locator("tbody td:first-child").all_inner_texts() == [name, "a", "c"]
    table.get_by_role("columnheader", name="lost").click()
    assert table.locator("tbody td:first-child").all_inner_texts() == ["c", "a", name]
    assert page.locator("main img, .xtick a").count() == 0
