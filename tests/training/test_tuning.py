import os
import signal
import socket
import subprocess
import sys

import pytest
import torch
from commands import TINY, leafedge
from grape_paper import GRAPE_MODELS
from safetensors.torch import load_file

from leafedge._support.errors import InputError
from leafedge.data.drawn import draw_leaf
from leafedge.formats.manifest import Photo
from leafedge.formats.run import read_run
from leafedge.imaging.preprocess import Preprocessing
from leafedge.training.classify.recipes import RECIPES
from leafedge.training.classify.tuning import batches as loader
from leafedge.training.classify.tuning.checkpoint import Checkpoint

# Two stages, so that a resume crosses from one to the other.
GRAPE = [
    "--recipe",
    "grape",
    *TINY,
    "--epochs",
    "4",
    "--set",
    "head_epochs=1",
    "--set",
    "workers=0",
]


def assert_same_run(first, second):
    assert read_run(first).history == read_run(second).history
    weights = [load_file(run / "weights.safetensors") for run in (first, second)]
    torch.testing.assert_close(*weights, atol=0, rtol=0)


@pytest.fixture(scope="module")
def unbroken(drawn, tmp_path_factory):
    run = tmp_path_factory.mktemp("tuned") / "run"
    leafedge("train", drawn[0], *GRAPE, "--out", run)
    return run


def test_a_killed_training_resumes_to_the_same_weights(drawn, unbroken, tmp_path):
    command = ["train", drawn[0], *GRAPE, "--out", str(tmp_path / "run")]
    with subprocess.Popen(
        [sys.executable, "-m", "leafedge", *command], stderr=subprocess.PIPE
    ) as child:
        next(line for line in child.stderr if line.startswith(b"epoch 2/4"))
        child.send_signal(signal.SIGKILL)
    assert not (tmp_path / "run").exists()
    assert "resuming after epoch" in leafedge(*command).stderr
    assert_same_run(unbroken, tmp_path / "run")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_a_checkpoint_without_loss_scaling_resumes_with_it(drawn, tmp_path, monkeypatch):
    """As when a training moves from a CPU to a T4."""
    command, save = ["train", drawn[0], *GRAPE, "--out", tmp_path / "run"], Checkpoint.save

    def save_and_stop(checkpoint, state):
        save(checkpoint, state)
        raise InputError("switched off")

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save", save_and_stop)
        leafedge(*command, "--device=cpu", exit_code=2)
    scaler = torch.amp.GradScaler("cpu", enabled=True)
    monkeypatch.setattr(torch.amp, "GradScaler", lambda enabled: scaler)
    assert "resuming after epoch 1" in leafedge(*command, "--device=cpu").stderr


def test_another_seed_gives_another_run(drawn, unbroken, tmp_path):
    leafedge("train", drawn[0], *GRAPE, "--seed", "7", "--out", tmp_path / "run")
    assert read_run(tmp_path / "run").history != read_run(unbroken).history


def test_training_stops_when_validation_does_not_improve(drawn, tmp_path):
    still = [
        "--set",
        "head_lr=0",
        "--set",
        "backbone_lr=0",
        "--set",
        "min_lr=0",
        "--set",
        "patience=2",
    ]
    vit = ["--model", "test_vit", "--weights", "none", "--size", "32"]  # it has no batch norm
    leafedge("train", drawn[0], "--recipe", "mld", *vit, *still, "--out", tmp_path / "run")
    assert len(read_run(tmp_path / "run").history) == 3


def test_frozen_layers_keep_their_weights_and_statistics(drawn, tmp_path):
    for epochs in ("1", "2"):
        settings = [*TINY, "--epochs", epochs, "--set", "frozen=[conv1, bn1]", "--seed", "1"]
        leafedge("train", drawn[0], "--recipe", "mld", *settings, "--out", tmp_path / epochs)
    first, second = (load_file(tmp_path / name / "weights.safetensors") for name in "12")
    assert torch.equal(
        first["encoder.backbone.conv1.0.weight"], second["encoder.backbone.conv1.0.weight"]
    )
    assert not second["encoder.backbone.bn1.running_mean"].any()
    assert second["encoder.backbone.layer1.0.bn1.running_mean"].any()


def test_two_processes_under_torchrun_learn_one_run(drawn, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "-m", "leafedge"]
    settings = [*TINY, "--epochs", "8", "--set", "batch_size=12", "--set", "backbone_lr=0.003"]
    done = subprocess.run(
        [
            *torchrun,
            "train",
            drawn[0],
            "--recipe",
            "finetune",
            *settings,
            "--out",
            tmp_path / "run",
        ],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Run: ") == 1
    history = read_run(tmp_path / "run").history
    assert len(history) == 8 and history[-1]["train_loss"] < 0.9 * history[0]["train_loss"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_processes_share_each_batch_without_overlap():
    shares = [loader.epoch_keys(101, None, 16, 3, rank, 2) for rank in (0, 1)]
    assert len(shares[0]) == len(shares[1])
    assert sorted(index for share in shares for batch in share for index, _ in batch) == list(
        range(101)
    )


def test_a_large_photo_is_decoded_once(tmp_path, monkeypatch):
    path = tmp_path / "large.jpg"
    draw_leaf("bean/rust", "field", 0, (2000, 1500)).save(path, quality=95)
    photos = loader.Photos(
        {"plain": [Photo("large", path, "farm")]}, Preprocessing(64, 64, 72), RECIPES["grape"]
    )
    keys = [(0, 5), (0, None)]
    first = [photos[key][0] for key in keys]
    monkeypatch.setattr(loader, "open_photo", lambda *_: pytest.fail("decoded again"))
    torch.testing.assert_close([photos[key][0] for key in keys], first)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_cuda_trains_in_mixed_precision_and_repeats(drawn, unbroken, tmp_path):
    seen = set()

    def note(module, _, output):
        if isinstance(module, torch.nn.Conv2d) and module.training:
            seen.add((output.device.type, output.element_size()))

    with torch.nn.modules.module.register_module_forward_hook(note):
        leafedge("train", drawn[0], *GRAPE, "--out", tmp_path / "run")
    assert seen == {("cuda", 2)}
    assert_same_run(unbroken, tmp_path / "run")


@pytest.mark.parametrize(
    "model", ["test_resnet", *(pytest.param(name, marks=pytest.mark.full) for name in GRAPE_MODELS)]
)
def test_grape_trains_on_patches(model, tmp_path):
    data, rows = tmp_path / "boxed", ["filename,class,xmin,ymin,xmax,ymax"]
    data.mkdir()
    for seed, name in enumerate("abcdefgh"):
        label = ("bean/rust", "bean/healthy")[seed % 2]
        draw_leaf(label, "field", seed).save(data / f"{name}.jpg")
        rows.append(f"{name}.jpg,{label},40,30,200,190")
    (data / "boxes.csv").write_text("\n".join(rows))
    recipe = ["--recipe", "grape", "--model", model, "--weights", "none", "--set", "head_epochs=1"]
    leafedge(
        "train", data, "--task", "patches", *recipe, "--epochs", "2", "--out", tmp_path / "run"
    )
    run = read_run(tmp_path / "run")
    assert (run.model.task, run.model.labels) == ("patches", ("bean/healthy", "bean/rust"))
    assert len(run.history) == 2 and run.origin.gmacs > 0
