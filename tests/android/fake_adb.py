"""Stands in for `adb`, with the output and exit codes of adb and `am instrument -r`.

$FAKE_PHONES names a folder: state.json says what is attached, and the rest is the phones' storage.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

HOME = Path(os.environ["FAKE_PHONES"])
state = json.loads((HOME / "state.json").read_text())


def main(arguments):
    with (HOME / "calls").open("a") as calls:
        print(*arguments, file=calls)
    if arguments == ["devices"]:
        print("* daemon not running; starting now at tcp:5037", file=sys.stderr)
        print("List of devices attached")
        print(*(f"{serial}\t{word}" for serial, word in state["devices"].items()), "", sep="\n")
        return
    flag, serial, verb, *rest = arguments
    assert flag == "-s"
    if state["devices"].get(serial) != "device":
        sys.exit(f"adb: device '{serial}' not found")
    if verb == "push":
        push(*rest)
    else:
        assert verb == "shell"
        shell(shlex.split(" ".join(rest)))


def push(source, target):
    if state.get("fault") == "full":
        sys.exit(f"adb: error: failed to copy '{source}' to '{target}': No space left on device")
    if state.get("fault") == "unplugged in push":
        unplug("adb: error: failed to read copy response")
    stored(target).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, stored(target))
    stored(target).chmod(0o600)


def shell(words):
    match words:
        case ["pm", "path", package]:
            if package not in state["packages"]:
                sys.exit(1)
            print(f"package:/data/app/{package}/base.apk")
        case ["chmod", mode, path]:
            stored(path).chmod(int(mode, 8))
        case ["rm", "-f", path]:
            stored(path).unlink(missing_ok=True)
        case ["am", "force-stop", _]:
            pass
        case ["am", "instrument", "-w", "-r", "-e", "job", name, "org.leafedge.app/.BenchRunner"]:
            job = stored(f"/data/local/tmp/{name}")
            assert job.stat().st_mode & 0o004, "the app is another user"
            (real_app if state.get("is_real") else scripted_app)(job)
        case _:
            sys.exit(f"/system/bin/sh: {words[0]}: inaccessible or not found")


def real_app(job):
    tests = Path(__file__).parents[1]
    done = subprocess.run(
        [sys.executable, "-m", "android.shell", job], cwd=tests, capture_output=True, text=True
    )
    print(done.stderr[-2000:].replace("\n", " ") if done.returncode else done.stdout)


def scripted_app(job):
    """Calls every photo bean rust. The fault, if there is one, strikes the model that is named."""
    with zipfile.ZipFile(job) as archive:
        request = json.loads(archive.read("job.json"))
        (variant,) = json.loads(archive.read("bundle.json"))["variants"]
        model, scored = variant["files"][0], [p for region in request["scored"] for p in region]
        assert {model, *request["timed"], *scored} <= {*archive.namelist()}
    fault = state.get("fault") if model == state.get("faulty_model") else None
    if fault == "self-test":
        return end(0, "error=The model fails its self-test on this device.")
    stages = ("decode", "preprocess", "inference", "postprocess")
    send(
        type="timed",
        device={"name": "Fake phone", "screen": "on", **state.get("device", {})},
        engine={"runtime": "LiteRT", "version": "1", "device": "CPU"},
        timings=[dict.fromkeys(stages, 2.5)] * request["most_queries"],
        pixels=[2_000_000],
        throttled=state.get("throttled"),
    )
    photos = {"short": scored[:-1], "shuffled": scored[::-1]}
    for number, photo in enumerate(photos.get(fault, scored)):
        if number == 2 and fault == "unplugged":
            print('INSTRUMENTATION_STATUS: leafedge={"type": "ans', end="")
            unplug(255)
        if number == 2 and fault == "crash":
            return end(0, "shortMsg=Process crashed.")
        if number == 2 and fault == "newer":
            send(type="masks")
        if fault == "unreadable":
            send(type="answer", photo=photo, status="error", error="The file is not an image.")
        else:
            send(type="answer", photo=photo, status="ok", label="bean/rust", confidence=0.9)
    return end(0, "shortMsg=Process crashed.") if fault == "late crash" else end(-1)


def send(**message):
    print(f"INSTRUMENTATION_STATUS: leafedge={json.dumps(message)}", end="\r\n")
    print("INSTRUMENTATION_STATUS_CODE: 0")


def end(code, *results):
    for result in results:
        print(f"INSTRUMENTATION_RESULT: {result}")
    print(f"INSTRUMENTATION_CODE: {code}")


def unplug(exit_with):
    (HOME / "state.json").write_text(json.dumps(state | {"devices": {}}))
    sys.exit(exit_with)


def stored(path):
    return HOME / "storage" / path.lstrip("/")


main(sys.argv[1:])
