from advised import ADVICE_TEXT, with_advice
from field.camera.rigs import PATIENCE_S, RED
from field.serving.clients import call, jpeg
from playwright.sync_api import expect


def test_the_language_is_the_requests_then_the_servers_then_the_browsers(serve, colours, tmp_path):
    def answer(served, query="", accepted=None, colour=RED):
        headers = {"Accept-Language": accepted} if accepted else {}
        return call(served.port, f"/predict{query}", jpeg(colour), **headers).json

    bundle = with_advice(colours, tmp_path / "bundle")
    free, fixed = serve(bundle), serve(bundle, language="sw")
    assert call(free.port, "/model").json["languages"] == ["sw", "fr"]
    added = {"lang": "fr", "name": f"fr {RED}", "advice": "Appelez"}
    assert answer(free, "?lang=fr&crop=bean", "sw").items() >= added.items()
    assert not answer(free).keys() & added.keys()
    assert answer(free, accepted="de, sw;q=0.2, fr-CA;q=0.8")["lang"] == "fr"
    assert answer(free, accepted="de, fr;q=0")["lang"] == "sw"
    assert [answer(fixed, query, "fr")["lang"] for query in ("", "?lang=fr")] == ["sw", "fr"]
    assert "Its languages are: sw, fr" in answer(free, "?lang=de")["error"]
    unsure = answer(free, "?lang=fr", colour="grey")
    assert unsure["status"] == "unsure" and "advice" not in unsure


def test_the_page_shows_advice_as_text_and_only_when_ok(page, serve, halves, tmp_path):
    def choose(colour):
        photo = {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": jpeg(colour)}
        page.set_input_files("#photos", photo)

    page.goto(serve(with_advice(halves, tmp_path / "bundle"), language="sw").server.url)
    choose(RED)
    expect(page.locator("#headline")).to_have_text(f"2 <i>sw {RED}", timeout=PATIENCE_S * 1000)
    assert page.inner_text("#advice") == f"<i>sw {RED}: {ADVICE_TEXT}"
    choose("black")
    expect(page.locator("#status")).to_have_text("Retake", timeout=PATIENCE_S * 1000)
    assert page.inner_text("#advice") == ""
