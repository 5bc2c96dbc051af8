"""The server of `harker view` and `harker live --serve`, and its page in Chromium."""

import json
import shutil
import urllib.error
import urllib.request

import numpy as np
import pytest
from conftest import simulate
from playwright.sync_api import expect, sync_playwright
from streams import SMALL, Service, bound, send, stream_v2

import harker

HOSTILE = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    crystal = "--space-group P21 --cell 40,44,31,90,101,90 --twin 0.4 --photons 400"
    twin = simulate(folder / "twin", f"{crystal} --pixels 500 --d-min 2.2 --frame-count 60")
    stills = simulate(folder / "stills", f"{SMALL} --width 0 --frame-count 60 --hit-rate 1")
    harker.process(twin / "sweep_master.h5", output=folder / "shown" / HOSTILE)
    harker.process(
        stills / "sweep_master.h5", output=folder / "shown/stills", cell=(40, 40, 30, 90, 90, 90)
    )
    return folder


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        opened, faults = browser.new_page(viewport={"width": 1400, "height": 1100}), []
        opened.on("pageerror", faults.append)
        opened.on("dialog", faults.append)
        opened.on(
            "request",
            lambda r: r.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(r),
        )
        yield opened
        browser.close()
    assert faults == []


def fetch(url, **request):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, **request)) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def pixels_coloured(page, canvas, colour):
    script = """(canvas, colour) => {
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      const isNear = (at) => colour.every((c, n) => Math.abs(data[at + n] - c) < 25);
      return data.filter((_, at) => at % 4 === 0 && isNear(at)).length;
    }"""
    return page.locator(canvas).evaluate(script, colour)


def test_pixels_and_marks_are_those_of_the_frame(results):
    frame = harker.read_sweeps(results / "stills/sweep_master.h5")[0].read(7)
    with harker.view(results / "shown/stills") as url:
        pixels = fetch(url + "api/pixels?series=.&frame=7&x0=30&y0=20&x1=130&y1=90&bin=1")[1]
        marks = json.loads(fetch(url + "api/marks?series=.&frame=7")[1])
    values = np.frombuffer(pixels, np.uint32).reshape(70, 100)
    np.testing.assert_array_equal(values & (2**30 - 1), frame[20:90, 30:130])
    spots, predictions = (np.array(marks[key])[:, :2] for key in ("spots", "predictions"))
    assert np.median(frame[spots[:, 1].astype(int), spots[:, 0].astype(int)]) > 5
    assert np.median(np.linalg.norm(spots[:, None] - predictions, axis=2).min(axis=1)) < 1
    assert np.mean(np.array(marks["points"])[:, 3] == 0) > 0.8


def test_nothing_outside_the_results_is_served_and_nothing_is_changed(results, tmp_path):
    (tmp_path / "outside").symlink_to(results / "shown/stills")
    (tmp_path / "linked").mkdir()
    for name in ("report.json", "report.html"):
        (tmp_path / "linked" / name).symlink_to(results / "shown/stills" / name)
    shutil.copytree(results / "shown/stills", tmp_path / "own")
    with harker.view(tmp_path) as url:
        assert url.startswith("http://127.0.0.1:")
        assert [one["name"] for one in json.loads(fetch(url + "api/series")[1])["series"]] == [
            "own"
        ]
        assert fetch(url + "report.html?series=own")[0] == 200
        for name in ("outside", "linked", "..", "own/..", "own%00", results / "shown/stills", ""):
            for path in ("report.html", "api/report", "api/view"):
                assert fetch(f"{url}{path}?series={name}")[0] == 404
        for query in (
            "x1=9999&bin=1&frame=1",
            "x1=9&bin=0&frame=1",
            "x1=9&bin=1&frame=99",
            "x1=-1",
        ):
            assert fetch(f"{url}api/pixels?series=own&x0=0&y0=0&y1=9&{query}")[0] == 404
        assert fetch(url + "own/merged.mtz")[0] == 404
        assert fetch(url + "api/series", method="DELETE")[0] == 404
        assert fetch(url + "api/series", headers={"Host": "127.0.0.1.example"})[0] == 403
        with (
            pytest.raises(harker.InputError, match="in use"),
            harker.view(tmp_path, port=int(url.split(":")[2].strip("/"))),
        ):
            pass


def test_the_page_shows_frames_lattices_and_names_as_text(results, page):
    with harker.view(results / "shown") as url:
        page.goto(url)
        expect(page.locator("#plots")).to_contain_text("Hit rate")
        page.get_by_role("button", name=HOSTILE).click()
        expect(page.locator("#lattices")).to_contain_text("on lattice 2")
        assert page.locator("img").count() == 0
        assert (
            min(pixels_coloured(page, "#lattice", c) for c in ([47, 155, 255], [255, 138, 43])) > 50
        )

        page.locator("#number").fill("20")
        page.locator("#frame").press("ArrowRight")
        expect(page.locator("#frame")).to_have_attribute("data-frame", "21")
        peach = [246, 205, 170]
        for layer in ("#spots", "#predictions", "#rings", "#mask"):
            assert pixels_coloured(page, "#frame", peach) > 1000
            page.locator(layer).uncheck()
        assert pixels_coloured(page, "#frame", peach) < 500
        black = pixels_coloured(page, "#frame", [0, 0, 0])
        page.locator("#contrast").fill("4")
        assert pixels_coloured(page, "#frame", [0, 0, 0]) > 2 * black

        page.locator("#frame").hover(position={"x": 200, "y": 200})
        page.mouse.wheel(0, -1500)
        page.wait_for_function("() => frames.tile.values.length < 2000")
        page.locator("#frame").hover(position={"x": 210, "y": 210})
        words = page.locator("#readout").inner_text().replace(",", "").split()
    frame = harker.read_sweeps(results / "twin/sweep_master.h5")[0].read(21)
    assert int(words[words.index("counts") - 1]) == frame[int(words[2]), int(words[1])]


def test_the_page_follows_a_series_as_it_is_collected(sweep_folder, page, tmp_path):
    messages = stream_v2(sweep_folder, sensor_material=HOSTILE)
    with bound() as socket, Service(socket, tmp_path, "--serve", "0") as live:
        page.goto(live.logged("The page is at "))
        send(socket, messages[:31])
        expect(page.locator("#verdict")).to_contain_text("Processing")
        expect(page.locator("#frame")).to_have_attribute("data-frame", "12")
        expect(page.locator("#lattices")).to_contain_text("on lattice 1")
        send(socket, messages[31:])
        expect(page.locator("#verdict")).to_contain_text("data in P 4")
        expect(page.locator("#plots")).to_contain_text("Completeness")
        live.process.kill()
        expect(page.locator("#offline")).to_be_visible()
