import hashlib
import json
import os
import platform
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import leafedge
from leafedge._support import optional
from leafedge.data.drawn import LABELS, draw_leaf
from leafedge.runtime.backends import compiled_cache as cache
from leafedge.runtime.backends.compiled_cache import CompiledCache
from leafedge.runtime.batch import predict_files

FIXTURES = Path(__file__).parents[1] / "fixtures/version-1"
LEAF = FIXTURES / "leaf.png"


def stored_bundle(folder, format="onnx", model=None):
    """The stored bundle, for another runtime (OpenVINO reads ONNX too) or with another file."""
    shutil.copytree(FIXTURES / "bundle", folder)
    document = json.loads((folder / "bundle.json").read_text())
    document["variants"][0]["format"] = format
    if model:
        (folder / "model-fp32.onnx").write_bytes(model)
        document["sha256"]["model-fp32.onnx"] = hashlib.sha256(model).hexdigest()
    (folder / "bundle.json").write_text(json.dumps(document))
    return folder


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("LEAFEDGE_CACHE", str(tmp_path / "cache"))


def test_openvino_compiles_once_and_again_when_its_cache_is_damaged(tmp_path, monkeypatch):
    bundle = stored_bundle(tmp_path / "bundle", "openvino")
    expected = leafedge.load(bundle).predict(LEAF)
    core, compiled = sys.modules["openvino"].Core, []
    compile_model = core.compile_model
    monkeypatch.setattr(core, "compile_model", lambda *a: compiled.append(1) or compile_model(*a))
    assert leafedge.load(bundle).predict(LEAF) == expected and not compiled
    (plan,) = tmp_path.rglob("*.plan")
    plan.write_bytes(plan.read_bytes()[:-9] + b"bit flips")
    assert leafedge.load(bundle).predict(LEAF) == expected and len(compiled) == 1


def test_a_cache_that_cannot_be_written_only_warns(tmp_path, caplog):
    (tmp_path / "cache").touch()
    assert leafedge.load(stored_bundle(tmp_path / "bundle", "openvino")).predict(LEAF).label
    assert "LEAFEDGE_CACHE" in caplog.text


def test_the_cache_forgets_what_was_longest_unused(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_MAX_ENTRIES", 2)
    used, unused, new = (CompiledCache("runtime", key) for key in range(3))
    used.write(b"a"), unused.write(b"b")
    for plan in tmp_path.rglob("*.plan"):
        os.utime(plan, (0, 0))
    used.read()
    new.write(b"c")
    assert [each.read() is not None for each in (used, unused, new)] == [True, False, True]


def test_openvinos_converter_loads_only_when_asked_for(tmp_path):
    script = f"""
import sys, leafedge
leafedge.load({str(stored_bundle(tmp_path / "bundle", "openvino"))!r})
assert "openvino_telemetry" not in sys.modules
from openvino import convert_model
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_litert_is_quiet(bundles):
    command = [sys.executable, "-m", "leafedge", "predict", bundles("android"), LEAF]
    command.append("--no-site-check")  # or it warns that one photo cannot show the site
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""


@pytest.mark.parametrize("format", ["onnx", "openvino", "tflite"])
def test_a_model_that_the_runtime_cannot_read_is_one_message(tmp_path, format):
    bundle = stored_bundle(tmp_path / "bundle", format, b"from a later version")
    with pytest.raises(leafedge.LeafedgeError, match=r"cannot load .* exported for ONNX Runtime"):
        leafedge.load(bundle)


def test_a_folder_keeps_its_order_and_reads_only_a_little_ahead(tmp_path, monkeypatch):
    files = [tmp_path / f"{index}.png" for index in range(3 * len(LABELS))]
    for index, file in enumerate(files):
        draw_leaf(LABELS[index % len(LABELS)], "lab", index).save(file)
    model = leafedge.load(FIXTURES / "bundle", threads=2)
    assert list(predict_files(model, files, None)) == [(f, model.predict(f)) for f in files]
    asked = []
    monkeypatch.setattr(model, "predict", lambda image, crop: asked.append(image))
    answers = predict_files(model, files, None)
    next(answers), answers.close()
    assert 1 < len(asked) < 6


def test_a_missing_library_gets_the_fix_that_suits_the_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    monkeypatch.setattr(optional, "BOARD_MODEL", tmp_path / "model")

    def message():
        with pytest.raises(leafedge.InputError) as caught:
            optional.require("cv2", "camera")
        return str(caught.value)

    monkeypatch.setitem(sys.modules, "pip", pytest)  # any module will do: uv's venvs have no pip
    assert f"{sys.executable} -m pip install 'leafedge[camera]==" in message()
    monkeypatch.setitem(sys.modules, "pip", None)
    assert f"uv pip install --python {sys.executable} 'leafedge[camera]==" in message()
    (tmp_path / "model").write_text("Raspberry Pi 5")
    assert "apt install python3-opencv" in message() and "pip" not in message()


def test_any_damage_to_a_compiled_model_is_noticed(tmp_path):
    compiled, entry = random.Random(0).randbytes(3 * 4096 + 100), CompiledCache("any", 1)
    entry.write(compiled)
    (plan,) = tmp_path.rglob("*.plan")
    sound = plan.read_bytes()
    assert entry.read()[:] == compiled
    flipped = [sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :] for at in (0, 5000, 12300)]
    swapped = [sound[size : 2 * size] + sound[:size] + sound[2 * size :] for size in (8, 4096)]
    zeroed = [bytes(size) + sound[size:] for size in (4096, len(sound))]
    for damaged in (*flipped, *swapped, *zeroed, sound[:9000]):
        plan.write_bytes(damaged)
        assert entry.read() is None


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is about glibc's allocator")
def test_a_process_that_sees_only_frames_reuses_its_memory():
    script = """
import resource, numpy, leafedge.imaging.preprocess as preprocess
frame, faults = numpy.ones((720, 1280, 3), numpy.uint8), []
for _ in range(12):
    preprocess.Preprocessing(192, 192, 192).load(frame)
    faults.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt)
assert min(numpy.diff(faults)) < 20, faults
"""
    subprocess.run([sys.executable, "-c", script], check=True)
