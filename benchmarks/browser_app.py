"""The browser app's first download, and its time for a 720p frame, in Chromium on one thread.

python benchmarks/browser_app.py BUNDLE [ROUNDS]

BUNDLE comes from `leafedge export --target web`. The frames are a drawn leaf, from Chromium's fake
camera. In each of ROUNDS (30), the app answers five frames, from the video element to the smoothed
answer, and ONNX Runtime Web alone runs the same model file five times on a ready tensor.
"""

import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import sync_playwright
from starlette.routing import Mount, Router

from leafedge._support.machine import describe_machine
from leafedge.data.drawn import draw_leaf
from leafedge.field.server.server import Server
from leafedge.field.serving.app_files import app_routes
from leafedge.formats.result import STAGES

RACE = """async (rounds) => {
  const { startModel } = await import("./app/storage/models.js");
  const { Smoother } = await import("./app/core/smoothing.js");
  const { currentFrame } = await import("./app/screens/live.js");
  const ort = await import("./app/vendor/ort.js");
  const { worker, bundle, variant } = await startModel(() => {});
  const smoother = new Smoother(bundle.model);
  const video = Object.assign(document.createElement("video"), { muted: true });
  const wanted = { video: { width: 1280, height: 720 } };
  video.srcObject = await navigator.mediaDevices.getUserMedia(wanted);
  await video.play();

  ort.env.wasm.numThreads = 1;
  ort.env.wasm.wasmBinary = await (await fetch("app/vendor/ort.wasm")).arrayBuffer();
  const session = await ort.InferenceSession.create(variant.files[0]);
  const { width, height } = bundle.model.preprocessing;
  const pixels = Uint8Array.from({ length: 3 * width * height }, () => 256 * Math.random());
  const image = new ort.Tensor("uint8", pixels, [1, height, width, 3]);

  const contenders = {
    bare: () => session.run({ image }),
    async app() {
      const answer = await worker.call("predictFrame", await currentFrame(video), {});
      smoother.update(answer.prediction, performance.now() / 1000);
      return answer;
    },
  };
  const times = { bare: [], app: [], decode: [], preprocess: [], inference: [], postprocess: [] };
  for (let round = -4; round < rounds; round++) {  // the first warm up
    for (const [name, run] of Object.entries(contenders)) {
      for (let query = 0; query < 5; query++) {
        const start = performance.now();
        const { timings } = await run();
        const spent = { ...timings, [name]: performance.now() - start };
        for (const key in times) if (round >= 0 && key in spent) times[key].push(spent[key]);
      }
    }
  }
  return { times, variant: variant.precision, size: `${video.videoWidth}x${video.videoHeight}` };
}"""


class Counted:
    """Counts the bytes of every response's body, as `leafedge serve` compresses them."""

    def __init__(self, app):
        self._app, self.bytes = app, 0

    async def __call__(self, scope, receive, send):
        async def counting(message):
            self.bytes += len(message.get("body", b""))
            await send(message)

        await self._app(scope, receive, counting)


def write_video(path):
    """Uncompressed, so that the fake camera takes no time to decode it."""
    planes = np.asarray(draw_leaf("bean/rust", "field", 0, (1280, 720)).convert("YCbCr"))
    frame = b"".join(
        p.tobytes() for p in (planes[..., 0], planes[::2, ::2, 1], planes[::2, ::2, 2])
    )
    path.write_bytes(b"YUV4MPEG2 W1280 H720 F30:1 Ip A1:1 C420jpeg\n" + (b"FRAME\n" + frame) * 2)
    return path


def main(folder, rounds=30):
    site = Counted(Router(app_routes(folder)))
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(Server("0", [Mount("", site)])) as server,
        sync_playwright() as playwright,
    ):
        video = write_video(Path(scratch) / "leaf.y4m")
        flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={video}"]
        flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 360, "height": 740}, permissions=["camera"])
        page.goto(server.url, timeout=600_000)
        page.wait_for_selector("body[data-offline=ready]", timeout=600_000)
        print(f"{describe_machine()['name']}, Chromium {browser.version}")
        print(f"First visit, until it works offline: {site.bytes / 1e6:.1f} MB with gzip")
        race = page.evaluate(RACE, rounds)
        browser.close()
    ms = {name: median(samples) for name, samples in race["times"].items()}
    stages = ", ".join(f"{s} {ms[s]:.1f}" for s in STAGES)
    print(f"ONNX Runtime Web alone, {race['variant']}: {ms['bare']:.1f} ms")
    print(f"The app, on {race['size']} frames: {ms['app']:.1f} ms ({stages})")
    print(f"Ratio of the medians: {ms['app'] / ms['bare']:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
