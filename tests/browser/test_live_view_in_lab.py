"""Notebook 09's live view in JupyterLab, driven through the browser."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from testing.jupyter_lab import open_notebook, serve_notebook

pytestmark = pytest.mark.browser
NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "09_live_reidentification.ipynb"


def test_the_view_is_redrawn_while_the_replay_runs(page, tmp_path):
    page.set_viewport_size({"width": 1280, "height": 4000})  # Only cells in view are drawn.
    with serve_notebook(NOTEBOOK, tmp_path) as url:
        open_notebook(page, url)
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.get_by_role("menuitem", name="Run Selected Cell and All Below").click()
        cell = page.locator(".jp-CodeCell", has_text="session.updates")
        image = cell.locator(".jp-RenderedImage img")
        for _ in range(5):
            source = image.get_attribute("src")
            expect(image).not_to_have_attribute("src", source)
        expect(cell.locator(".jp-InputPrompt")).to_contain_text("*")
        expect(page.locator(".jp-RenderedMarkdown", has_text="passes gave")).to_be_visible()
        expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
