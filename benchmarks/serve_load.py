"""`leafedge serve` under load, on loopback. Linux only.

python benchmarks/serve_load.py BUNDLE PHOTOS [SECONDS]

First 8 clients against `predict` on the folder PHOTOS, in interleaved rounds. Then 200 clients
with bad bodies mixed in. Each half takes about SECONDS (40). The clients run on the server's cores.
"""

import asyncio
import itertools
import json
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from statistics import median

from leafedge._support.machine import describe_machine
from leafedge._support.processes import start_python
from leafedge.field.serving.uploads import MAX_BODY_BYTES
from leafedge.runtime.batch import find_images

ROUNDS, FEW, MANY, WINDOWS = 5, 8, 200, 5
WARM_UP = 0.15  # the share of a round that is not counted
FORM = "Content-Type: multipart/form-data; boundary=cut\r\n"


def leafedge(*arguments, **options):
    return start_python("-m", "leafedge", *map(str, arguments), text=True, **options)


def rate(times):
    times = times[round(WARM_UP * len(times)) :]
    return (len(times) - 1) / (times[-1] - times[0])


def predict_rate(bundle, folder, seconds):
    """From its first answer, so that starting is not counted. It too makes no site check."""
    command = ["predict", bundle, *[folder] * 20, "--json", "--no-site-check"]
    times = []
    with leafedge(*command, stdout=subprocess.PIPE) as process:
        for _ in process.stdout:
            times.append(time.perf_counter())
            if times[-1] > times[0] + seconds:
                break
        process.kill()
    return rate(times)


class Client:
    """As little as can speak to this server, so that it leaves the cores to it."""

    def __init__(self, port):
        self._port, self._reader, self._writer = port, None, None

    async def post(self, body, headers=""):
        if not self._writer:
            self._reader, self._writer = await asyncio.open_connection("127.0.0.1", self._port)
        head = f"POST /predict HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n"
        self._writer.write(f"{head}{headers}\r\n".encode() + body[: 2**16])
        for start in range(2**16, len(body), 2**16):
            self._writer.write(body[start : start + 2**16])
            await self._writer.drain()
        reply = (await self._reader.readuntil(b"\r\n\r\n")).decode().lower()
        length = int(re.search(r"content-length: (\d+)", reply)[1])
        assert "status" in json.loads(await self._reader.readexactly(length))
        if "connection: close" in reply:
            self.close()
        wait = re.search(r"retry-after: (\d+)", reply)
        return int(reply.split()[1]), wait and int(wait[1])

    def close(self):
        if self._writer:
            self._writer.close()
        self._writer = None


async def serve_rate(port, photos, seconds):
    times, bodies, end = [], itertools.cycle(photos), time.perf_counter() + seconds

    async def keep_posting():
        with closing(Client(port)) as client:
            while time.perf_counter() < end:
                assert (await client.post(next(bodies)))[0] == 200
                times.append(time.perf_counter())

    await asyncio.gather(*(keep_posting() for _ in range(FEW)))
    return rate(times)


def mixed_requests(photos):
    """Each one's kind, the status that it gets unless the server is busy, body and headers."""
    too_large = memoryview(bytes(MAX_BODY_BYTES + 1))
    part = b'--cut\r\nContent-Disposition: form-data; name="photo"; filename="a.jpg"\r\n\r\n%s\r\n'
    for number, photo in enumerate(itertools.cycle(photos)):
        yield from [("a photo", 200, photo, "")] * 5
        yield "a form", 200, part % photo + b"--cut--\r\n", FORM
        yield "half a photo", 400, photo[: len(photo) // 2], ""
        yield "a broken form", 400, photo, FORM
        yield "nothing", 400, b"", ""
        if number % 10 == 0:
            yield "5 MB of zeros", 400, too_large[: 5 * 10**6], ""
        if number % 50 == 0:
            yield "over 50 MB", 413, too_large, ""


async def overload(port, pid, photos, seconds):
    outcomes, requests, end = Counter(), mixed_requests(photos), time.perf_counter() + seconds

    async def keep_posting():
        with closing(Client(port)) as client:
            while time.perf_counter() < end:
                kind, expected, body, headers = next(requests)
                try:
                    status, wait_s = await asyncio.wait_for(client.post(body, headers), 60)
                except (OSError, EOFError, asyncio.TimeoutError) as error:
                    status, wait_s = type(error).__name__, None
                    client.close()
                outcomes[kind, str(status), status == expected or bool(wait_s)] += 1
                await asyncio.sleep(wait_s or 0)

    clients, memory = asyncio.gather(*(keep_posting() for _ in range(MANY))), [0] * WINDOWS
    while (left_s := end - time.perf_counter()) > 0:
        window = min(WINDOWS - 1, int(WINDOWS * (1 - left_s / seconds)))
        memory[window] = max(memory[window], resident_mb(pid))
        await asyncio.sleep(0.1)
    await clients
    for (kind, status, is_right), count in sorted(outcomes.items()):
        print(f"{count:7}  {kind}: {status}{'' if is_right else '  WRONG'}")
    wrong = sum(count for (*_, is_right), count in outcomes.items() if not is_right)
    print(f"{MANY} clients: {wrong} of {outcomes.total()} got no answer and no clean refusal")
    print(f"Most resident MB in each of {WINDOWS} equal spans: {memory}")


def resident_mb(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


def main(bundle, folder, seconds="40"):
    photos = [path.read_bytes() for path in find_images([Path(folder)])]
    round_s = float(seconds) / ROUNDS / 2
    server = leafedge("serve", bundle, "--listen", "127.0.0.1:0", stderr=subprocess.PIPE)
    addresses = (re.search(r"127\.0\.0\.1:(\d+)/", line) for line in server.stderr)
    port = int(next(filter(None, addresses))[1])
    try:
        rounds = [
            (predict_rate(bundle, folder, round_s), asyncio.run(serve_rate(port, photos, round_s)))
            for _ in range(ROUNDS)
        ]
        alone, served = map(median, zip(*rounds, strict=True))
        ratios = sorted(served / alone for alone, served in rounds)
        print(describe_machine()["name"])
        print(f"Photos per second: predict {alone:.1f}, serve with {FEW} clients {served:.1f}")
        print(f"Ratio: {median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})")
        print(f"Resident MB before the overload: {resident_mb(server.pid)}")
        asyncio.run(overload(port, server.pid, photos, float(seconds)))
    finally:
        server.terminate()
        print(*(line for line in server.stderr if "Error" in line), sep="", end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
