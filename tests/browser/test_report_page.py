from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import expect

from lgei.people.finding import find_people
from lgei.simulate import View, draw_people, perform
from lgei.visualization.reports.track_report import write_report

pytestmark = pytest.mark.browser
NAMES = ["<b>Zoë</b>", "", "Wolfeschlegelsteinhausenbergerdorff" * 3]


@pytest.fixture(scope="module")
def people():
    return find_people(View(perform(draw_people(3, 0), 30, 0)).recording())


@pytest.mark.parametrize("width", [1280, 340])
def test_the_report_fits_the_window_offline_and_keeps_names_as_text(people, page, tmp_path, width):
    matches = [[(name or "Ann", 1.0), ("Bo", -3.0)] for name in NAMES]
    identities = pd.DataFrame({"track": [1, 2, 3], "name": NAMES, "matches": matches})
    events = pd.DataFrame({"track": [1], "first_frame": 50, "last_frame": 89, "activity": "wave"})
    write_report(people, tmp_path, identities=identities, events=events.assign(score=0.9))
    requests, console_messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: console_messages.append(message.text))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(address := (tmp_path / "report.html").as_uri())

    expect(page.locator("#track-1 h3")).to_have_text("Track 1: <b>Zoë</b>")
    expect(page.locator(".timeline").get_by_text("wave")).to_be_visible()
    expect(page.locator("b")).to_have_count(0)
    page.locator(".timeline a").last.click()
    expect(page.locator("#track-3")).to_be_in_viewport()
    expect(page.locator("#track-3 img").last).to_have_js_property("naturalWidth", 75)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert (requests, console_messages) == ([address], [])


def test_the_last_of_a_thousand_tracks_can_be_reached(people, page, tmp_path):
    def build_visit(number):
        track, delay = people.tracks[number % 3][number % 200 :][:80], 30 * number
        frames, times = track.frames + delay, track.times + delay / 10
        return replace(track, id=number + 1, frames=frames, times=times)

    write_report(replace(people, tracks=list(map(build_visit, range(1000)))), tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 6e6
    page.goto((tmp_path / "report.html").as_uri())
    page.locator(".timeline [href='#track-1000']").dispatch_event("click")
    expect(page.locator("#track-1000")).to_be_in_viewport()
