import pytest

import lgei

pytestmark = pytest.mark.browser


def test_plan_report_is_legible_on_a_phone(page, tmp_path):
    lgei.plan("VLP-16", tmp_path, people=2, distances=[6], heights=[1.1, 2], tilts=[0], casts=2)
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((tmp_path / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("table").first.bounding_box()["width"] <= 390 - 32
    scales = page.evaluate("[...document.images].map(image => image.width / image.naturalWidth)")
    assert len(scales) == 3
    assert min(scales) > 0.75
