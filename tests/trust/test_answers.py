"""What a user is told, through Python, `predict`, `serve` and `camera`, with the colour model."""

import json
import pickle
import shutil
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest
from commands import leafedge
from farms import leaf, leaves, pattern, saved
from field.camera.rigs import BLUE, GREEN, RED, answers, picture, write_video
from field.serving.clients import FORM, Served, call, form
from PIL import Image
from ports.models import needing_batches, public
from training.adapting.test_adapt import farm, photos_of

from leafedge import adapt, load
from leafedge.field.server.server import Server
from leafedge.formats.bundle import BUNDLE, BUNDLE_FILE, read_bundle
from leafedge.formats.rules import Rule
from leafedge.formats.run import read_run
from leafedge.imaging.draw import encode
from leafedge.runtime.starters import FOLDER
from leafedge.training.summary import run_summary


def with_trust(source, folder, trust):
    bundle = read_bundle(shutil.copytree(source, folder))
    BUNDLE.write(replace(bundle, model=replace(bundle.model, trust=trust)), folder / BUNDLE_FILE)
    return folder


def printed(*arguments, exit_code=0):
    lines = leafedge("predict", *arguments, "--json", exit_code=exit_code).stdout.splitlines()
    return list(map(json.loads, lines))


def everywhere(bundle, image, folder):
    """The answer for one photo, which must be the same by every way."""
    (path,) = saved(folder, [image]).iterdir()
    found = [load(bundle).predict(path).to_dict(), *printed(bundle, path)]
    found += answers(bundle, "--source", path)
    with closing(Served(bundle)) as served:
        found.append(call(served.port, body=path.read_bytes()).json)
    assert [{key: each[key] for key in found[0]} for each in found] == [found[0]] * 4
    return found[0]


@pytest.fixture(scope="module")
def starter(colours, tmp_path_factory):
    trust = needing_batches(public(read_bundle(colours).model)).trust
    return with_trust(colours, tmp_path_factory.mktemp("public") / "bundle", trust)


@pytest.fixture(scope="module")
def adapted(starter, tmp_path_factory):
    work = tmp_path_factory.mktemp("adapted")
    return adapt(starter, farm(work / "farm"), crop="bean", out=work / "bundle")


@pytest.mark.parametrize("name", ["starter-small", "starter", "starter-large"])
def test_every_label_of_a_shipped_starter_needs_a_known_site(name):
    for model in (read_bundle(FOLDER / name).model, read_run(FOLDER / name).model):
        assert all(model.trust.rules[each].needs_known_site for each in model.labels)


def test_a_public_model_guesses_until_the_site_is_known_or_vouched_for(starter, tmp_path):
    answer = everywhere(starter, leaf(1), tmp_path / "one")
    assert (answer["status"], answer["reason_code"]) == ("unsure", "not_adapted")
    done = leafedge("predict", starter, tmp_path / "one", "--crop", "bean")
    assert f"best guess {RED}" in done.stdout
    assert f"leafedge review {tmp_path / 'one'} --bundle {starter} --crop bean" in done.stderr
    assert "warning:" not in done.stderr  # which `deploy` would repeat as a fault of the model

    known = saved(tmp_path / "known", leaves(22))
    assert {each["status"] for each in printed(starter, known)} == {"ok"}
    statuses = [each["status"] for each in answers(starter, "--source", known)]
    assert statuses == ["unsure"] * 19 + ["ok"] * 3
    assert printed(starter, tmp_path / "one", "--no-site-check")[0]["status"] == "ok"
    assert load(starter, site_check=False).predict(leaf(1)).status == "ok"
    model = load(starter)
    verdict = pickle.loads(pickle.dumps(model.check_site(leaves(20))))
    assert model.predict(leaf(1)).at_site(verdict).status == "ok"


def test_a_model_without_a_test_of_resemblance_needs_a_batch(colours, halves, tmp_path):
    for name, source in (("classifier", colours), ("detector", halves)):
        trust = needing_batches(read_bundle(source).model).trust
        bundle = with_trust(source, tmp_path / name, trust)
        answer = everywhere(bundle, leaf(1), bundle / "one")
        parts = [answer, *answer.get("boxes", ())]
        assert {each["reason_code"] for each in parts} == {"site_unchecked"}
        assert "--no-site-check" in leafedge("predict", bundle, bundle / "one").stderr
        assert load(bundle, site_check=False).predict(leaf(1)).status == "ok"
    known = saved(tmp_path / "known", leaves(22))
    assert {each["status"] for each in printed(tmp_path / "classifier", known)} == {"ok"}
    one = saved(tmp_path / "one", [picture(RED, size=(256, 128))])
    assert printed(tmp_path / "detector", one, "--then", colours)[0]["status"] == "ok"


def test_serve_warns_at_its_start_that_one_photo_is_never_enough(
    colours, starter, tmp_path, monkeypatch
):
    monkeypatch.setattr(Server, "wait", lambda *_: None)
    trust = needing_batches(read_bundle(colours).model).trust
    tuned = with_trust(colours, tmp_path / "tuned", trust)
    cases = [tuned], [tuned, "--no-site-check"], [colours], [starter]
    messages = [leafedge("serve", *each, "--listen", 0).stderr for each in cases]
    assert ["never `ok`" in each for each in messages] == [True, False, False, False]


def test_training_gives_a_model_that_need_and_says_so(tiny_run):
    run = read_run(tiny_run)
    assert run.model.trust.needs_site_evidence and not run.model.trust.resemblance
    assert "--no-site-check" in run_summary(run)
    assert any(each.ok_share for each in run.validation.values())  # as at a known site


@pytest.mark.parametrize("is_older", [False, True])
def test_an_adapted_model_is_sure_only_of_photos_like_its_farms(adapted, tmp_path, is_older):
    bundle = adapted.path
    if is_older:
        trust = replace(read_bundle(bundle).model.trust, resemblance={})
        bundle = with_trust(bundle, tmp_path / "older", trust)
    model = load(bundle)
    assert sum(model.predict(each).status == "ok" for each in photos_of("rust", 20, 5000)) >= 15
    assert {model.predict(each).reason_code for each in leaves(20)} == {"unlike_site"}
    assert everywhere(bundle, leaf(1), tmp_path / "one")["reason_code"] == "unlike_site"
    assert load(bundle, site_check=False).predict(leaf(1)).status == "ok"


def test_adapt_names_the_diseases_not_shown_and_healthy_says_what_was_looked_for(adapted, tmp_path):
    assert f"do not show {BLUE}" in adapted.summary
    model = load(adapted)
    healthy = max(photos_of("healthy", 8, 5000), key=lambda each: model.predict(each).confidence)
    answer = everywhere(adapted.path, healthy, tmp_path / "one")
    assert (answer["status"], answer["label"]) == ("ok", GREEN)
    assert answer["looked_for"] == ["rust", "angular_leaf_spot", "mosaic"]
    faint = (Image.blend(leaf(n, True, GREEN), leaf(n, True, BLUE), 0.3) for n in range(8))
    assert {(each.label, each.status) for each in map(model.predict, faint)} == {(GREEN, "unsure")}


SICK_LEAVES = {
    "unsure": Image.blend(picture("grey"), picture(RED), 0.05),
    "blurred": picture("blurred"),
}


@pytest.mark.parametrize("kind", SICK_LEAVES)
def test_healthy_leaves_never_outvote_one_that_looks_sick(colours, tmp_path, kind):
    photos, model = [*leaves(6, colour=GREEN), SICK_LEAVES[kind]], load(colours)
    assert model.predict(photos[-1]).status != "ok"
    assert model.combine(map(model.predict, photos[:-1])).status == "ok"
    (together,) = printed(colours, saved(tmp_path / "plant", photos), "--together")
    files = [(f"{n:03}.png", encode(photo, "PNG")) for n, photo in enumerate(photos)]
    with closing(Served(colours)) as served:
        reply = call(served.port, body=form(*files), **FORM).json
    for answer in (together, reply):
        assert answer["reason_code"] == "leaves_disagree" and RED in answer["reason"]
        left_out = [each["image"][-7:] for each in answer.get("left_out", ())]
        assert left_out == (["006.png"] if kind == "blurred" else [])


def test_a_plant_with_an_unreadable_photo_is_never_surely_healthy(colours, tmp_path):
    for colour, status in ((GREEN, "unsure"), (RED, "ok")):
        plant = saved(tmp_path / status, leaves(3, colour=colour))
        (plant / "cut.jpg").touch()
        *_, answer = printed(colours, plant, "--together", exit_code=1)
        assert (answer["status"], answer["label"]) == (status, colour)
        assert [each["image"] for each in answer["left_out"]] == [str(plant / "cut.jpg")]


def test_each_folder_gets_its_own_verdict_and_small_ones_share_one(colours, tmp_path):
    batches = {"a": leaves(9, True), "b": leaves(20), "c": leaves(11, True, first=50)}
    folders = [saved(tmp_path / name, photos) for name, photos in batches.items()]
    found = printed(colours, *folders)
    assert [each["site"] for each in found] == ["new"] * 9 + ["known"] * 20 + ["new"] * 11
    assert [each["image"] for each in found] == sorted(each["image"] for each in found)


def test_a_long_pause_makes_a_camera_forget_the_site(colours):
    model, start = load(colours), datetime.now(timezone.utc)
    session, seen = model.site_session(), [model.predict(each).seen for each in leaves(22)]
    assert [session.watch(each, start) for each in seen[:21]][-1] == "known"
    assert session.watch(seen[21], start + timedelta(hours=3)) == "unchecked"


def test_a_box_is_ok_only_from_the_score_that_was_validated(halves, tmp_path):
    photo = picture(RED)
    photo.paste(Image.blend(picture("grey"), picture(BLUE), 0.6).crop((0, 0, 48, 64)), (48, 0))
    strong, faint = load(halves).predict(photo).boxes
    trust = read_bundle(halves).model.trust
    for limit, statuses in ((faint.score + 0.01, ["ok", "unsure"]), ("never_sure", ["unsure"] * 2)):
        rules = dict.fromkeys((strong.label, faint.label), Rule(limit, limit))
        bundle = with_trust(halves, tmp_path / str(limit), replace(trust, rules=rules))
        answer = everywhere(bundle, photo, bundle / "photos")
        assert [box["status"] for box in answer["boxes"]] == statuses
        assert answer["status"] == statuses[0]


def test_boxes_that_a_classifier_names_follow_its_rules_and_its_site_check(
    halves, colours, starter, tmp_path
):
    def statuses(found):
        return {(a["status"], box.get("reason_code")) for a in found for box in a["boxes"]}

    one = saved(tmp_path / "one", [picture(RED, size=(256, 128))])
    assert statuses(printed(halves, one, "--then", starter)) == {("unsure", "not_adapted")}
    assert statuses(printed(halves, one, "--then", starter, "--no-site-check")) == {("ok", None)}
    mosaics = [Image.new("RGB", (128, 64)) for _ in range(20)]
    for number, half in enumerate(leaves(40, marks=pattern(5, 8))):
        mosaics[number // 2].paste(half, (64 * (number % 2), 0))
    found = printed(halves, saved(tmp_path / "farm", mosaics), "--then", colours)
    assert statuses(found) == {("unsure", "new_site")}


@pytest.mark.parametrize("model", ["colours", "halves"])
def test_a_changed_scene_withdraws_the_answer_at_once(model, request, tmp_path):
    script = [RED] * 12 + [GREEN] * 12 + ["grey"] * 12 + [BLUE] * 12
    video, sure = write_video(tmp_path / "v.mp4", script), set()
    found = answers(request.getfixturevalue(model), "--source", video, "--no-site-check")
    for shown, answer in zip(script, found, strict=True):
        if answer["status"] == "ok":
            named = [each for each in answer.get("boxes", [answer]) if each["status"] == "ok"]
            assert {each["label"] for each in named} == {shown} - {"grey"}
            sure.add(shown)
    assert sure >= {RED, GREEN, BLUE}
