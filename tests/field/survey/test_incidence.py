"""The figures of a survey, against the truth of generated walks."""

import csv
import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from commands import leafedge as cli
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from walks import HEALTHY, RUST, TRUTH, Walk, finding, write_log, write_plots

import leafedge
from leafedge.field.survey.ground import cover, without_revisits
from leafedge.formats.review_labels import Decision, LabelWriter
from leafedge.imaging.boxes import Box

FIXTURES = Path(__file__).parents[2] / "fixtures"


def rust(*findings, **options):
    """The rust row of a survey of one plot."""
    log = write_log(Path(f"log-{len(list(Path().iterdir()))}"), findings)
    (row,) = (row for row in leafedge.survey(log, **options).rows if row["label"] == RUST)
    return row


def review(log, labels):
    with closing(LabelWriter(log)) as writer:
        for photo, label in labels.items():
            writer.append(Decision(time="", photo=photo, label=label))


@pytest.mark.parametrize("knows_scenes", [True, False])
def test_pauses_at_sick_plants_and_gps_noise_do_not_move_the_incidence(knows_scenes):
    found = []
    for walk in Walk(pause_s=10), Walk(pause_s=40):
        log = write_log(Path(f"log-{walk.pause_s}"), walk.findings(knows_scenes))
        survey = leafedge.survey(log, plots=write_plots(Path("plots.json"), walk.plots()))
        rows = [row for row in survey.rows if row["label"] == RUST]
        assert [row["plot"] for row in rows] == ["half", "some", "clean"]
        for row in rows:
            assert row["low"] <= TRUTH[row["plot"]] <= row["high"] < row["low"] + 0.3
            assert row["incidence"] == pytest.approx(TRUTH[row["plot"]], abs=0.05)
            assert row["unit"] == "patch" and row["units"] == pytest.approx(100, abs=20)
        found.append([row["incidence"] for row in rows])
    assert found[0] == pytest.approx(found[1], abs=0.03)


def test_a_patch_counts_once_and_the_interval_is_wilsons():
    passed = [finding(HEALTHY, n, (5 * n, 0)) for n in range(9)]
    lingered = [finding(RUST, 9 + n, (45 + n / 50, 0)) for n in range(12)]
    row, interval = rust(*passed, *lingered), binomtest(1, 10).proportion_ci(method="wilson")
    assert (row["incidence"], row["units"], row["findings"]) == (0.1, 10, 21)
    assert (row["low"], row["high"]) == pytest.approx(tuple(interval), abs=1e-4)
    assert rust(*passed, *lingered, cell=20)["units"] in (3, 4)


def test_walking_the_sick_row_again_does_not_count_it_twice():
    def row_of(label, y, start):
        return [finding(label, start + x, (x, y), position_s=float(start + x)) for x in range(60)]

    once = [*row_of(HEALTHY, 0, 0), *row_of(RUST, 10, 200)]
    again = rust(*once, *row_of(RUST, 10, 400), *row_of(RUST, 10, 600))
    assert again["incidence"] == pytest.approx(0.5, abs=0.03)
    assert again["units"] == pytest.approx(rust(*once)["units"], abs=3)


def test_without_positions_the_unit_is_a_photo_or_a_scene():
    labels = [HEALTHY] * 9 + [RUST] * 5
    photos = rust(*(finding(label, n, source=f"{n}.jpg") for n, label in enumerate(labels)))
    assert (photos["unit"], photos["incidence"]) == ("photo", round(5 / 14, 4))
    frames = [finding(a, n, position_s=float(n), same_scene=n > 9) for n, a in enumerate(labels)]
    frames.append(finding("unsure", 20, position_s=20.0, same_scene=True))
    scenes = rust(*frames)
    assert (scenes["unit"], scenes["incidence"], scenes["unsure"]) == ("scene", 0.1, 0)


def test_unsure_findings_are_never_healthy_and_widen_the_interval():
    labels = [RUST] * 10 + [HEALTHY] * 10 + ["unsure"] * 80
    row = rust(*(finding(label, n) for n, label in enumerate(labels)))
    assert (row["incidence"], row["unsure"]) == (0.5, 0.8)
    assert row["low"] < 0.1 and row["high"] > 0.9
    (row,) = leafedge.survey(write_log(Path("doubts"), [finding("unsure")])).rows
    assert (row["incidence"], row["unsure"]) == (None, 1)


def test_a_new_site_is_not_validated_until_a_person_labels_it():
    early = [finding(HEALTHY, n, snapshot=f"snapshots/{n}.jpg") for n in range(2)]
    late = [finding("unsure", n, snapshot=f"unsure/{n}.jpg", site="new") for n in range(2, 8)]
    log = write_log(Path("log"), early + late)
    survey = leafedge.survey(log)
    assert [(row["incidence"], row["not_validated"]) for row in survey.rows] == [(None, 1)]
    assert "not validated" in Path("survey/survey.html").read_text()

    review(log, {"snapshots/0.jpg": RUST, "unsure/2.jpg": HEALTHY, "unsure/3.jpg": HEALTHY})
    (log / "unsure" / HEALTHY).mkdir(parents=True)
    (log / "unsure" / HEALTHY / "4.jpg").touch()
    row = leafedge.survey(log).rows[0]
    assert (row["label"], row["incidence"], row["reviewed"]) == (RUST, 0.25, 4)
    assert row["not_validated"] == row["unsure"] == 0.5


def test_a_detectors_frame_is_healthy_only_if_all_its_boxes_are():
    def frame(*boxes):
        boxes = tuple(Box(label, (0, 0, 1, 1), status=status) for label, status in boxes)
        return finding(boxes[0].label if boxes else "", boxes=boxes)

    sick, sound, doubt = (RUST, "ok"), (HEALTHY, "ok"), (HEALTHY, "unsure")
    row = rust(frame(sound, sick, doubt), frame(sound, doubt), frame(sound), frame(sound), frame())
    assert (row["incidence"], row["unsure"], row["units"]) == (0.3333, 0.25, 4)
    assert rust(frame(sick), frame(), frame(), frame())["incidence"] == 0.25
    assert "too high" in leafedge.survey(write_log(Path("old"), [frame(sick)])).summary


def test_several_days_give_a_trend_and_the_latest_leads():
    def day(number, sick, plot="North"):
        moments = (number * 86400 + n for n in range(10))
        return [finding(RUST if n < sick else HEALTHY, t, plot=plot) for n, t in enumerate(moments)]

    first = write_log(Path("first"), day(0, 1) + day(0, 2, "South"))
    both = shutil.make_archive("both", "zip", write_log(Path("all"), day(0, 1) + day(7, 4)))
    printed = json.loads(cli("survey", first, both, "--json", "--out=out").stdout)
    trend = [
        (r["plot"], r["incidence"], r["units"]) for r in printed["trend"] if r["label"] == RUST
    ]
    assert trend == [("North", 0.1, 10), ("North", 0.4, 10), ("South", 0.2, 10)]
    assert printed["rows"] == printed["trend"][2:]
    for name, rows in ("survey", printed["rows"]), ("trend", printed["trend"]):
        stored = list(csv.DictReader(Path(f"out/{name}.csv").read_text().splitlines()))
        assert stored == [{key: str(value) for key, value in row.items()} for row in rows]
    assert "Trend" in Path("out/survey.html").read_text()


def test_a_morning_in_australia_is_one_day():
    around_midnight_utc = (14.4 * 3600, 14.6 * 3600)
    findings = [finding(RUST, t, (t / 100, 0), (150, -30)) for t in around_midnight_utc]
    assert rust(*findings)["findings"] == 2


@pytest.mark.parametrize(
    "log", sorted(FIXTURES.glob("version-*/scouting")), ids=lambda p: p.parent.name
)
def test_stored_logs_can_be_surveyed(log):
    assert leafedge.survey(log).rows[0].items() >= {"label": RUST, "incidence": 1}.items()
    assert "data:image/jpeg" in Path("survey/survey.html").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("nowhere", "not a scouting log"),
        ("empty", "no findings"),
        ("log --cell nan", "--cell needs a number from 0.1 to 100"),
        ("log --lang sw", "no local names"),
        ("log --plots plots.json", "no finding has a position"),
        ("log --out log", "left alone"),
    ],
)
def test_bad_input_gets_one_message_and_no_folder(flags, message):
    write_log(Path("empty"), [])
    write_log(Path("log"), [finding(RUST)])
    write_plots(Path("plots.json"), Walk().plots())
    (line,) = cli("survey", *flags.split(), exit_code=2).output.splitlines()
    assert message in line and not Path("survey").exists()


STEPS = st.sampled_from([0, 0, 0.5, 1, 1, 3, 30, 500])


@given(
    st.lists(st.tuples(STEPS, STEPS, STEPS, st.integers(0, 3), st.booleans()), min_size=1),
    st.booleans(),
    st.sampled_from([0.1, 2, 100]),
)
def test_any_walk_gives_each_finding_a_bounded_share_of_ground(steps, is_video, cell):
    east, north, seconds, answers, is_new_scene = np.array(steps, float).T
    xy = np.c_[np.cumsum(east - north), np.cumsum(north * (-1) ** answers)]
    seconds = np.cumsum(seconds) if is_video else None
    with np.errstate(all="raise", under="ignore"):
        ground = cover(xy, seconds, answers, np.cumsum(is_new_scene), cell)
        patches = without_revisits(ground.xy, ground.patches, ground.along_m, 0, cell)
    assert ((patches > 0) & (patches <= ground.patches) & (patches <= 2)).all()
