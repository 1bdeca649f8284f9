"""The survey's page, in a browser of a phone's size."""

import csv
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from advised import ADVICE_TEXT, advice_for
from PIL import Image
from walks import HEALTHY, RUST, Walk, feature, finding, ring, write_log, write_plots

import leafedge
from leafedge.formats.advice import ADVICE
from leafedge.imaging.boxes import box_iou

NAME = "=cmd()</text></svg><img src=x onerror=alert(1)>" + "long" * 12
SPOT = "bean/angular_leaf_spot"


@pytest.fixture(autouse=True)
def in_uganda():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EAT-3")
        time.tzset()
        yield
    time.tzset()


def surveyed(**options):
    labels = [RUST, RUST, HEALTHY, SPOT, HEALTHY, HEALTHY, "unsure", "unsure"]
    findings = [
        finding(
            label, 90 * again, (10 * n + 5, 5), snapshot=None if again else f"snapshots/{n}.jpg"
        )
        for n, label in enumerate(labels)
        for again in range(30)
    ]
    log = write_log(Path("log"), [replace(each, source="card/IMG_7.jpg") for each in findings])
    (log / "snapshots").mkdir()
    for n in range(7):  # the size limit has taken the last
        Image.new("RGB", (40 + n, 30)).save(log / f"snapshots/{n}.jpg")
    ADVICE.write(advice_for([RUST, HEALTHY]), log / "advice.json")
    spans = {"clean": (40, 60), NAME: (0, 40), "doubt": (60, 80)}
    plots = [feature(name, [ring(left, 0, right, 20)]) for name, (left, right) in spans.items()]
    survey = leafedge.survey(log, plots=write_plots(Path("plots.json"), plots), **options)
    return (survey.path / "survey.html").resolve().as_uri()


def test_the_page_fits_a_phone_and_a_finding_opens_its_snapshot(page):
    def shades():
        return page.locator(".plot").evaluate_all("all => all.map(each => each.dataset.shade)")

    page.set_viewport_size({"width": 360, "height": 740})
    page.add_init_script("Object.defineProperty(navigator, 'languages', {value: ['de', 'fr-CA']})")
    page.goto(surveyed())
    assert page.locator("#plots tbody th bdi").all_inner_texts() == [NAME, "clean", "doubt"]
    assert "share of the photos" in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("img:not([src^='data:image/jpeg'])").count() == 0
    assert shades() == ["unknown", "0", "5"]
    page.select_option("#colour", label="Bean angular leaf spot")
    assert shades() == ["unknown", "0", "4"]
    page.emulate_media(media="print")
    assert page.inner_text("#coloured").strip().endswith("incidence of Bean angular leaf spot")
    page.emulate_media(media="screen")

    assert page.locator(".advice:visible").all_inner_texts() == ["Appelez"] * 2
    assert page.locator("#plot-3 .advice").count() == 0
    page.select_option("#language", "sw")
    assert page.locator(".advice:visible").first.inner_text() == ADVICE_TEXT

    page.click("#plot-1 [data-view]")
    marker = page.locator(".marker[data-finding=finding-30]").evaluate(
        "m => m.getBoundingClientRect()"
    )
    page.mouse.click(marker["x"] + marker["width"] / 2 + 5, marker["y"] + marker["height"] / 2)
    assert page.inner_text("dialog .finding > span") == f"<i>sw {RUST}"
    page.wait_for_function("document.querySelector('dialog img').naturalWidth === 41")
    details = page.inner_text("dialog small")
    assert NAME in details and "IMG_7.jpg" in details and "12:30:00 EAT" in details


def test_on_a_phone_names_cover_neither_findings_nor_each_other(page):
    walk, names = Walk(pause_s=0, shares=(0.1,) * 6), [f"North field, strip {n}" for n in range(6)]
    plots = write_plots(Path("plots.json"), walk.plots(names))
    survey = leafedge.survey(write_log(Path("log"), walk.findings()), plots=plots)
    page.set_viewport_size({"width": 390, "height": 740})
    page.goto((survey.path / "survey.html").resolve().as_uri())
    page.wait_for_selector("#map[style*=metres]")
    corners = (
        "all => all.map(e => e.getBoundingClientRect()).map(r => [r.x, r.y, r.right, r.bottom])"
    )
    boxes = np.array(page.locator("#map text:visible").evaluate_all(corners))
    dots = page.locator(".dots :first-child").evaluate_all(
        """all => all.flatMap(e => e.getAttribute("d").split("M").slice(1).map(dot => {
            const place = new DOMPoint(...dot.split(" ").map(parseFloat));
            const at = place.matrixTransform(e.getScreenCTM());
            return [at.x - 2, at.y - 2, at.x + 2, at.y + 2];
        }))"""
    )
    assert len(boxes) == 6 and len(dots) > 500 and not box_iou(boxes, np.array(dots)).any()
    assert np.count_nonzero(box_iou(boxes, boxes)) == 6
    width = "e => parseFloat(getComputedStyle(e).strokeWidth)"
    solid, ring = (
        page.locator(".dots.diseased :last-child"),
        page.locator(".dots.unsure :first-child"),
    )
    assert solid.evaluate(width) > ring.evaluate(width) >= 6


def test_a_trend_with_a_long_label_fits_a_phone(page):
    label = "tomato/spider_mites_two_spotted_spider_mite"
    log = write_log(Path("log"), [finding(label, t) for day in (0, 7) for t in [day * 86400] * 9])
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto((leafedge.survey(log).path / "survey.html").resolve().as_uri())
    assert "Tomato spider mites two spotted spider mite: 100%" in page.inner_text(".trend")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_lang_reaches_the_table_where_names_and_advice_stay_text():
    surveyed(lang="sw")
    rows = csv.DictReader(Path("survey/survey.csv").read_text().splitlines(True))
    found = {(row["plot"], row["label"]): (row["name"], row["advice"]) for row in rows}
    assert found[f"'{NAME}", RUST] == (f"<i>sw {RUST}", f"'{ADVICE_TEXT}")
    assert (
        found["clean", RUST][1] == found["doubt", HEALTHY][1] == found[f"'{NAME}", HEALTHY][1] == ""
    )
