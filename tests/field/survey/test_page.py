"""The survey's page, in a browser of a phone's size."""

import csv
from dataclasses import replace
from pathlib import Path

from advised import ADVICE_TEXT, advice_for
from PIL import Image
from walks import HEALTHY, RUST, feature, finding, ring, write_log, write_plots

import leafedge
from leafedge.formats.advice import ADVICE

NAME = "=cmd()</text></svg><img src=x onerror=alert(1)>" + "long" * 12
SPOT = "bean/angular_leaf_spot"


def surveyed(**options):
    labels = [RUST, RUST, HEALTHY, SPOT, HEALTHY, HEALTHY, "unsure", "unsure"]
    findings = [finding(label, n, (10 * n + 5, 5)) for n, label in enumerate(labels)]
    log = write_log(
        Path("log"),
        [replace(each, snapshot=f"snapshots/{n}.jpg") for n, each in enumerate(findings)],
    )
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
    assert page.locator("#plots tbody th bdi").all_inner_texts() == [NAME, "doubt", "clean"]
    assert "patches of ground of 2 m" in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("img:not([src^='data:image/jpeg'])").count() == 0
    assert shades() == ["0", "unknown", "5"]
    page.select_option("#colour", label="Bean angular leaf spot")
    assert shades() == ["0", "unknown", "4"]

    assert page.locator(".advice:visible").all_inner_texts() == ["Appelez"] * 2
    assert page.locator("#plot-2 .advice").count() == 0
    page.select_option("#language", "sw")
    assert page.locator(".advice:visible").first.inner_text() == ADVICE_TEXT

    page.click("#plot-1 [data-view]")
    marker = page.locator(".marker[data-finding=finding-1]").evaluate(
        "m => m.getBoundingClientRect()"
    )
    page.mouse.click(marker["x"] + marker["width"] / 2 + 5, marker["y"] + marker["height"] / 2)
    assert page.inner_text("dialog .finding > span") == f"<i>sw {RUST}"
    page.wait_for_function("document.querySelector('dialog img').naturalWidth === 41")


def test_a_trend_with_a_long_label_fits_a_phone(page):
    label = "tomato/spider_mites_two_spotted_spider_mite"
    log = write_log(Path("log"), [finding(label, day * 86400, (0, 0)) for day in (0, 7)])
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
