"""The inspector in JupyterLab, driven through the browser."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from testing.jupyter_lab import open_notebook, serve_notebook

pytestmark = pytest.mark.browser
NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "02_silhouettes.ipynb"


@pytest.fixture
def notebook_url(tmp_path):
    with serve_notebook(NOTEBOOK, tmp_path) as url:
        yield url


def scroll_to_inspector(page):
    page.locator(".jp-Notebook .jp-InputPrompt").nth(1).click()
    cell = page.locator(".jp-CodeCell", has_text="inspect(track_sets")
    for _ in json.loads(NOTEBOOK.read_bytes())["cells"]:  # Only cells in view are drawn.
        if not cell.is_visible():
            page.keyboard.press("ArrowDown")
            page.wait_for_timeout(100)
    return cell


def test_link_out_of_the_notebook_directory_opens(notebook_url, page):
    open_notebook(page, notebook_url)
    page.get_by_role("link", name="docs/method.md").first.click()
    expect(page.get_by_role("heading", name="Linked page")).to_be_visible()


def test_every_control_redraws_and_saving_keeps_the_static_image(notebook_url, page, tmp_path):
    open_notebook(page, notebook_url)
    cell = scroll_to_inspector(page)
    expect(cell.locator(".jp-RenderedImage img")).to_be_visible()

    cell.locator(".jp-InputPrompt").click()
    for item in ("Run All Above Selected Cell", "Run Selected Cell and Do not Advance"):
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.get_by_role("menuitem", name=item).click()
    image = cell.locator("img.widget-image")
    expect(image).to_be_visible()

    def get_control(label):
        return cell.locator(".widget-inline-hbox", has=page.get_by_text(label, exact=True))

    def expect_redraw(action):
        before = image.get_attribute("src")
        action()
        expect(image).not_to_have_attribute("src", before)

    for label in ("frame", "cycles", "kernel height", "kernel width", "rotation (°)", "distance"):
        handle = get_control(label).locator(".noUi-handle")
        expect_redraw(lambda handle=handle: handle.press("ArrowRight"))
    expect_redraw(
        lambda: get_control("reading").locator("select").select_option(label="alternating")
    )
    for label in ("person", "compare with", "plane"):
        select = get_control(label).locator("select")
        expect_redraw(lambda select=select: select.select_option(index=1))

    get_control("frame").locator(".noUi-handle").press("Home")
    expect(get_control("frame").locator(".widget-readout")).to_have_text("0")
    expect_redraw(cell.locator(".widget-play button").first.click)
    expect(get_control("frame").locator(".widget-readout")).to_have_text(re.compile(r"\d\d"))
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)

    with page.expect_response(
        lambda response: response.request.method == "PUT" and ".ipynb" in response.url
    ):
        page.keyboard.press("ControlOrMeta+s")
    cells = json.loads((tmp_path / "notebooks" / NOTEBOOK.name).read_bytes())["cells"]
    (saved,) = (each for each in cells if "inspect(track_sets" in "".join(each["source"]))
    assert set(saved["outputs"][0]["data"]) == {"image/png", "text/plain"}
