"""Installs into new venvs outside the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from leafedge.runtime.engines.tensorrt_plan import build_plan

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests/fixtures/version-1"
pytestmark = pytest.mark.full


def run(*command, cwd, exit_code=0):
    done = subprocess.run([str(part) for part in command], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == exit_code, done.stdout + done.stderr
    return done


def wheel(folder):
    run("git", "clone", "--quiet", ROOT, "clone", cwd=folder)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "./clone", cwd=folder)
    shutil.rmtree(folder / "clone")
    return next(folder.glob("leafedge-*.whl")).as_uri()


def repository(_):
    return f"git+file://localhost{ROOT}"  # older pips want a host after "name @"


@pytest.mark.parametrize("source", [wheel, repository], ids=["wheel", "git"])
def test_the_device_side_works_without_torch(source, tmp_path):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    pip, leafedge = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/leafedge"
    run(pip, "install", f"leafedge[onnx] @ {source(tmp_path)}", cwd=tmp_path)
    installed = run(pip, "freeze", cwd=tmp_path).stdout.lower()
    assert "torch" not in installed and "opencv" not in installed

    answer = run(
        leafedge, "predict", FIXTURES / "bundle", FIXTURES / "leaf.png", "--json", cwd=tmp_path
    )
    assert (
        json.loads(answer.stdout)["label"]
        == json.loads((FIXTURES / "answer.json").read_text())["label"]
    )
    assert "macro_f1" in run(leafedge, "bench", FIXTURES / "bundle", "--quick", cwd=tmp_path).stdout
    run(leafedge, "report", "results", cwd=tmp_path)
    assert "jetson" in run(leafedge, "export", "--help", cwd=tmp_path).stdout
    assert "[train]" in run(leafedge, "export", "--target", "cpu", cwd=tmp_path, exit_code=2).stderr


def test_a_wheel_exports_the_starter_model_with_no_data(tmp_path):
    uv = [sys.executable, "-m", "uv", "--system-certs"]
    run(*uv, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    package = ["--constraint", ROOT / "constraints.txt", f"leafedge[train] @ {wheel(tmp_path)}"]
    run(*uv, "pip", "install", "--python", "venv/bin/python", *package, cwd=tmp_path)
    done = run(tmp_path / "venv/bin/leafedge", "export", "--target", "jetson", cwd=tmp_path)
    assert "starter model" in done.stderr and "numerical agreement only" in done.stdout
    rtx = pytest.importorskip("tensorrt_rtx")
    for model in (tmp_path / "bundles").glob("*/model-*.onnx"):
        assert build_plan(rtx, rtx.Logger(), model, model.stem.removeprefix("model-"))
