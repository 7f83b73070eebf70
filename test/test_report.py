import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from test_evaluate import flickering, save, summary, write_bag

from uie_ros.evaluation.gallery import Gallery
from uie_ros.evaluation.metrics import METRICS
from uie_ros.evaluation.report import write_report
from uie_ros.evaluation.scores import Scores
from uie_ros.fusion import fuse
from uie_ros.media.shot import Shot

MARKUP = "\"'><img src=x onerror=\"document.title='run'\"> {{ 7 }} 珊瑚"


@pytest.fixture
def visit(browser):
    """Opens a report, which must ask for no other file and log no error."""
    contexts, noise = [], []

    def visit(report, **device):
        contexts.append(browser.new_context(offline=True, **device))
        page = contexts[-1].new_page()
        page.on("console", lambda message: noise.append(message.text))
        page.on("pageerror", lambda error: noise.append(error))
        page.on("request", lambda request: request.url == report.as_uri() or noise.append(request.url))
        page.goto(report.as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert noise == []


@pytest.fixture(scope="module")
def photos(tmp_path_factory, murky):
    """A report on pairs that get darker, and the JSON of the same run."""
    folder = tmp_path_factory.mktemp("photos") / MARKUP
    for number, name in enumerate(["a", "b", "c", "d", os.fsdecode(b"caf\xe9" * 30), MARKUP]):
        save(folder / f"raw/{name}.png", murky // (number + 1))
        save(folder / f"reference/{name}.png", fuse(murky))
    save(folder / f"raw/alone{MARKUP}.png", murky)
    report = folder.parent / "report.html"
    return report, summary(folder, "--model", "clahe", "--model", "fusion", "--report", report)


def look(element):
    """The mean colours of an element's left and right thirds on the screen."""
    pixels = cv2.imdecode(np.frombuffer(element.screenshot(), np.uint8), cv2.IMREAD_COLOR)
    return np.array([third.mean((0, 1)) for third in np.array_split(pixels, 3, 1)[::2]])


def thirds(left, right):
    return np.array([np.array_split(picture, 3, 1)[at].mean((0, 1)) for picture, at in ((left, 0), (right, 2))])


def test_table_histograms_and_worst_frames(visit, photos):
    report, result = photos
    page = visit(report)
    assert list(result["models"]) == ["clahe", "fusion"]
    assert page.locator("tbody th").all_inner_texts() == ["input", "clahe", "fusion"]
    expected = [METRICS[metric].text(value) for metric, value in result["mean"].items()]
    assert page.locator("tbody tr").nth(1).locator("td").all_inner_texts() == expected
    assert page.locator("#histograms figcaption").all_inner_texts() == ["input", "clahe", "fusion", "reference"]
    blue, green, red = (
        page.locator("#histograms figure")
        .first.locator("polygon")
        .evaluate_all(
            "shapes => shapes.map(shape => Math.max(...[...shape.points].filter(p => p.y < 950).map(p => p.x)))"
        )
    )
    assert red < min(blue, green)
    worst = page.locator("#worst figcaption:visible").all_inner_texts()
    assert worst == [f"{MARKUP}.png", r"caf\xe9" * 30 + ".png", "d.png", "c.png"]
    assert page.locator("#time").count() == 0


def test_names_stay_text(visit, photos):
    page = visit(photos[0])
    assert (page.title(), page.inner_text("h1")) == (f"{MARKUP}: image quality", MARKUP)
    assert f"alone{MARKUP}.png has no partner" in page.inner_text("#problems")
    assert page.locator("img:not([src^='data:'])").count() == 0


def test_sliders_by_keyboard_and_mouse(visit, photos, murky):
    page = visit(photos[0])
    slider = page.locator("#samples .slider").nth(1)
    assert slider.locator("xpath=../figcaption").inner_text() == "a.png"
    for key in "Tab", "Tab", "Tab", "ArrowDown":  # the table, the left side, the right side, its second model
        page.keyboard.press(key)
    assert look(slider) == pytest.approx(thirds(murky, fuse(murky)), abs=3)
    for key in "Tab", "Tab", "End":
        page.keyboard.press(key)
    assert look(slider) == pytest.approx(thirds(murky, murky), abs=4)
    box = slider.bounding_box()
    page.mouse.move(box["x"] + box["width"] - 5, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"], box["y"] + box["height"] / 2, steps=3)
    page.mouse.up()
    assert look(slider) == pytest.approx(thirds(fuse(murky), fuse(murky)), abs=4)
    page.get_by_label("Left").select_option("reference")
    assert slider.locator("img:visible").evaluate_all("all => all.map(image => image.alt)") == ["reference", "fusion"]


def test_on_a_phone(visit, photos):
    page = visit(photos[0], viewport={"width": 340, "height": 700}, is_mobile=True, has_touch=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    slider = page.locator(".slider input").first
    slider.tap(position={"x": 30, "y": 30})
    assert int(slider.input_value()) < 15


def test_a_dive_has_indices_over_time_for_each_camera(visit, tmp_path, murky):
    lit = flickering(murky, 21)
    write_bag(tmp_path / "dive", {"/fore/image_raw": lit, "/aft/image_raw": lit[:11] + [lit[0] * 0] * 10})
    summary(tmp_path / "dive", "--report", tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert page.locator("#time h3").all_inner_texts() == ["/fore/image_raw", "/aft/image_raw"]
    assert page.locator("#time figcaption").all_inner_texts() == ["Colour cast", "Low light", "Blur"] * 2
    chart = page.locator("#time figure").nth(4)
    assert chart.locator(".ticks:not(.up) span").all_inner_texts() == ["0 s", "1 s", "2 s"]
    assert chart.locator("polyline:visible").count() == 2
    points = chart.locator(".input polyline").evaluate("line => [...line.points].map(p => [p.x, p.y])")
    assert {x > 500 for x, y in points if y < 100} == {True}
    assert {x > 500 for x, y in points if y > 500} == {False}
    assert "/aft/image_raw" in page.locator("#worst figcaption").first.inner_text()


def dive(path, stamps, values):
    """Writes the report on frames with these stamps, each with one value for all of its scores."""
    scores, gallery = Scores(Path("dive"), ["none"], None, 1), Gallery()
    frame = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    for number, (seconds, value) in enumerate(zip(stamps, values, strict=True)):
        shot, score = Shot("", str(number), seconds, frame.copy), {"none": dict.fromkeys(list(METRICS)[2:], value)}
        scores.add(shot, score)
        scores.problems.append(f"problem {number}")
        gallery.offer(shot, {"none": frame}, None, score)
    write_report(path, scores, gallery)
    return gallery


def test_size_does_not_grow_with_the_dive(tmp_path):
    for count in 330, 5280:
        values = np.random.default_rng(0).random(count)
        gallery = dive(tmp_path / f"{count}", np.arange(count) / 10, values)
        lowest = sorted(values[start : start + 20].min() for start in range(0, count, 20))
        assert [view.scores["none"]["uciqe"] for view in gallery.worst["none"]] == lowest[:4]
        assert [int(view.name) for view in gallery.samples[""]] == list(range(0, count, count * 64 // 330))
    assert (tmp_path / "5280").stat().st_size == pytest.approx((tmp_path / "330").stat().st_size, rel=0.03)


@pytest.mark.parametrize("stamps", [[7], [0, 0, 0], [5, 6, 1, 8]])
def test_a_bad_clock_is_replaced_by_frame_numbers(tmp_path, stamps):
    dive(tmp_path / "report", stamps, [0.5] * len(stamps))
    page = (tmp_path / "report").read_text()
    assert f"<span>frame {len(stamps) - 1}</span>" in page
    assert "nan," not in page
