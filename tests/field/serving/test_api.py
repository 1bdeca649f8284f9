"""What `serve` answers, and to whom."""

import base64
import json
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest
from commands import leafedge
from farms import leaves, saved
from field.camera.rigs import BLUE, GREEN, RED, colour_bundle, picture
from field.serving.clients import FORM, call, form, jpeg
from jsonschema import Draft202012Validator

from leafedge._support.processes import start_python
from leafedge.field.serving.uploads import MAX_PHOTOS


def printed(*arguments):
    return json.loads(leafedge("predict", *arguments, "--json").stdout)


def check_documented(port, schema, value):
    """OpenAPI leaves objects open for later keys, but today's must all be listed."""
    components = call(port, "/openapi.json").json["components"]
    closed = components["schemas"][schema] | {"additionalProperties": False}
    Draft202012Validator(closed | {"components": components}).validate(value)


@pytest.mark.parametrize("kind", ["colours", "halves"])
def test_a_photo_gets_what_predict_prints(kind, request, serve, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bundle, name = request.getfixturevalue(kind), "../листок 1.jpg"
    port = serve(bundle).port
    for colour in (RED, "grey", "black"):
        Path("photo").write_bytes(photo := jpeg(colour))
        expected = printed(bundle, "photo", "--crop", "Beans")
        check_documented(port, "Answer", expected)
        as_curl = {"Content-Type": "application/x-www-form-urlencoded"}
        for body in (photo, iter([photo[:99], photo[99:]])):
            assert call(port, "/predict?crop=Beans", body, **as_curl)[:2] == (200, expected)
        named = call(port, "/predict?crop=Beans", form((name, photo)), **FORM)
        assert named.json == expected | {"image": name}


def test_a_photo_in_json_gets_the_same_answer(colours, serve):
    port, photo = serve(colours).port, jpeg(RED)
    expected, plain = call(port, body=photo).json, base64.b64encode(photo).decode()
    for message in (
        {"image": plain, "chat_id": 7},
        {"image": f"data:image/jpeg;base64,{plain}"},
        {"photo": base64.encodebytes(photo).decode()},
        {"images": [base64.urlsafe_b64encode(photo).decode().rstrip("=")]},
    ):
        assert call(port, body=json.dumps(message))[:2] == (200, expected)
    together = call(port, body=form(("photo 1", photo), ("photo 2", photo)), **FORM).json
    assert call(port, body=json.dumps({"image": [plain] * 2})).json == together


def test_the_crop_restricts_the_answer(serve, tmp_path):
    port = serve(colour_bundle(tmp_path / "two", ("maize/rust", GREEN, BLUE))).port
    for query, crop in (("", "maize"), ("?crop=", "maize"), ("?crop=bean", "bean")):
        assert call(port, f"/predict{query}", jpeg(RED)).json["crop"] == crop
        assert (
            call(port, f"/predict{query}", form(*[("a", jpeg(RED))] * 2), **FORM).json["crop"]
            == crop
        )


@pytest.mark.parametrize(
    ("images", "code", "site"),
    [
        ([picture(RED), picture(RED, 1), picture("black")], None, "unchecked"),
        ([picture(GREEN), picture(GREEN, 1), picture(RED)], "leaves_disagree", "unchecked"),
        (leaves(25), None, "known"),
        (leaves(25, is_new=True), "new_site", "new"),
    ],
)
def test_several_photos_get_one_diagnosis(images, code, site, colours, serve, tmp_path):
    paths, port = sorted(saved(tmp_path / "plant", images).iterdir()), serve(colours).port
    answer = call(port, body=form(*((path, path.read_bytes()) for path in paths)), **FORM).json
    assert answer == printed(colours, *paths, "--together")
    assert (answer.get("reason_code"), answer["site"]) == (code, site)
    check_documented(port, "Answer", answer)


def test_bad_input_gets_400_and_its_cause(colours, halves, serve, tmp_path):
    port, photo = serve(colours).port, jpeg(RED)
    good, path = ("a.jpg", photo), tmp_path / "leaf.jpg"
    path.write_bytes(photo)
    for query, body, headers, words in (
        ("", b"", {}, "empty"),
        ("", photo[:900], {}, "damaged"),
        ("", bytes(path), {}, "not an image"),
        ("", f"http://127.0.0.1:{port}/health", {}, "not an image"),
        (f"?image={quote(str(path))}", b"", {}, "given: image"),
        ("?crop=rice", photo, {}, "Its crops are: bean"),
        ("?crop=%ff%00", photo, {}, "Its crops are: bean"),
        ("?crop=bean&crop=rice", photo, {}, "crop, crop"),
        ("?Crop=bean", photo, {}, "?crop=NAME"),
        ("", form((None, bytes(path))), FORM, "is text"),
        ("", form((str(path), b"")), FORM, "empty"),
        ("", form(good, ("b.jpg", b"words")), FORM, "b.jpg: not an image"),
        ("", form(good, good, end=b""), FORM, "cut short"),
        ("", '{"image": "AAAA', {}, "JSON cannot be read"),
        ("", '{"picture": "AAAA"}', {}, '{"image": BASE64}'),
        ("", '{"image": "AAAA", "crop": "bean"}', {}, "?crop=NAME"),
        ("", json.dumps({"image": f"http://127.0.0.1:{port}/health"}), {}, "not base64"),
        ("", form(), FORM, "empty"),
        ("", form(*[good] * (MAX_PHOTOS + 1)), FORM, f"1 to {MAX_PHOTOS}"),
        ("", photo, FORM, "cannot be read"),
        ("", form(good), {"Content-Type": "multipart/form-data"}, "boundary"),
    ):
        reply = call(port, f"/predict{query}", body, **headers)
        assert reply.code == 400 and words in reply.json["error"], reply
    check_documented(port, "Error", reply.json)
    assert [call(port, path).code for path in ("/predict", "/bundle.json")] == [405, 404]
    assert "one photo" in call(serve(halves).port, body=form(good, good), **FORM).json["error"]


def test_a_fault_of_the_model_is_json_too_and_the_server_goes_on(colours, serve):
    served = serve(colours)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(served.predictor._engine, "run", lambda image: {})
        reply = call(served.port, body=jpeg(RED))
    assert reply.code == 500 and "logits is missing" in reply.json["error"]
    assert call(served.port, body=jpeg(RED)).code == 200


def test_the_model_describes_itself(colours, serve):
    port = serve(colours).port
    assert call(port, "/health").json == {"status": "ok"}
    model = call(port, "/model").json
    assert (model["labels"], model["crops"]) == ([RED, GREEN, BLUE], ["bean"])
    check_documented(port, "Model", model)


@pytest.mark.parametrize(
    ("listen", "token"), [("0.0.0.0:8002", None), ("0.0.0.0:8002", "a+b/c="), ("0", "s3cret")]
)
def test_a_token_is_needed_off_loopback_or_when_given(listen, token, colours, serve, only_loopback):
    server = serve(colours, listen, token).server
    assert urlsplit(server.url).query == ("" if token else f"token={server.token}")
    right = {"Authorization": f"bearer {token or server.token}", "Host": "leaves.example"}
    for path, body in (("/predict", jpeg(RED)), ("/health", None), ("/model", None)):
        for wrong in ("", "Bearer", "Bearer é", f"Bearer {server.token}x", f"Basic {server.token}"):
            reply = call(server.port, path, body, Authorization=wrong)
            assert (reply.code, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
        assert call(server.port, path, body, **right).code == 200


def test_no_page_of_another_site_is_answered(colours, serve):
    port = serve(colours).port
    for headers in ({"Origin": "http://other.example"}, {"Host": "other.example"}):
        assert call(port, body=jpeg(RED), **headers).code == 403


def test_what_cannot_be_served_gets_one_message(colours, serve, tmp_path):
    for arguments, words in (
        ([tmp_path], "not a bundle"),
        ([colours, "--listen", serve(colours).port], "address with --listen"),
        ([colours, "--listen", 0, "--token", "two words"], "only ASCII"),
        ([colours, "--listen", 0, "--token", ""], "only ASCII"),
        ([colours, "--tile"], "for detectors"),
    ):
        assert words in leafedge("serve", *arguments, exit_code=2).stderr


@pytest.mark.full
def test_schemathesis_finds_no_fault(colours, serve, tmp_path):
    url = serve(colours, token="s3cret").server.url
    # No schema can say which bytes are a photo, so a 400 to a valid request is no fault.
    checks = ["--checks=all", "--exclude-checks=positive_data_acceptance"]
    options = ["--header=Authorization: Bearer s3cret", "--max-examples=300", "--seed=0"]
    command = ["-m", "schemathesis.cli", "run", f"{url}openapi.json", *checks, *options]
    assert start_python(*command, cwd=tmp_path).wait() == 0
