"""Choosing a device, with torch's view of the GPUs faked."""

import shutil
import sysconfig

import pytest
import torch
from commands import TINY, leafedge

from leafedge._support.errors import InputError
from leafedge.training.classify.tuning.processes import joined_processes
from leafedge.training.device import best_device, check_triton_can_compile

CAPABILITIES = {"Tesla P100": (6, 0), "Tesla V100": (7, 0), "Tesla T4": (7, 5), "A100": (8, 0)}
OLDEST_BUILT = (7, 5)  # by torch's build for CUDA 13
GPU = torch.device("cuda:0")


@pytest.fixture
def gpus(monkeypatch):
    """As in torch, a GPU is available whether or not it can run a kernel."""
    names, ones = [], torch.ones

    def name_of(device=GPU):
        return names[device.index]

    def run_a_kernel(*size, device=None, **options):
        is_gpu = device is not None and torch.device(device).type == "cuda"
        if is_gpu and CAPABILITIES[name_of(device)] < OLDEST_BUILT:
            raise RuntimeError(
                "CUDA error: no kernel image is available for execution on the device"
            )
        return ones(*size, device=None if is_gpu else device, **options)

    monkeypatch.setattr(torch, "ones", run_a_kernel)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(names))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(names))
    monkeypatch.setattr(torch.cuda, "get_device_name", name_of)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda gpu: CAPABILITIES[name_of(gpu)])
    return names


def test_a_gpu_is_used_only_if_torch_has_code_for_it(gpus, caplog):
    assert best_device().type == "cpu"
    gpus += ["Tesla T4", "A100"]
    chosen = [str(best_device(name)) for name in ("auto", "cuda", "cuda:1", "1", "cpu")]
    assert chosen == ["cuda:0", "cuda:0", "cuda:1", "cuda:1", "cpu"] and not caplog.text
    gpus[0] = "Tesla V100"
    assert best_device().type == "cpu" and "not built for the Tesla V100" in caplog.text


def test_a_device_that_was_asked_for_never_gives_way(gpus, monkeypatch):
    with pytest.raises(InputError, match="finds no GPU"):
        best_device("cuda")
    gpus.append("Tesla P100")
    for name, words in (("cuda", "CUDA 12.6"), ("cuda:1", "is cuda:0"), ("gpu", "takes auto")):
        with pytest.raises(InputError, match=words):
            best_device(name)
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", "0")
    for name, words in (("auto", "Tesla P100"), ("cuda:0", "CUDA_VISIBLE_DEVICES")):
        with pytest.raises(InputError, match=words), joined_processes(name):
            pass


def test_training_beside_an_old_gpu_finishes_on_the_cpu(gpus, drawn, tmp_path):
    gpus.append("Tesla P100")
    command = ["train", drawn[0], *TINY, "--set=views=[]", "--out", tmp_path / "run"]
    assert "--device cpu" in leafedge(*command, "--device=cuda", exit_code=2).stderr
    told = leafedge(*command).stderr
    assert told.count("not built for the Tesla P100") == 1 and "on cpu" in told


def test_rf_detr_is_refused_where_triton_could_not_compile(gpus, monkeypatch, tmp_path):
    pytest.importorskip("triton")
    gpus += ["A100", "Tesla T4"]
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setattr(shutil, "which", {"my-cc": "/opt/my-cc"}.get)
    monkeypatch.setitem(sysconfig.get_config_vars(), "INCLUDEPY", str(tmp_path))
    for without_triton in ("cpu", "cuda:1"):
        check_triton_can_compile(torch.device(without_triton))
    with pytest.raises(InputError, match="a C compiler"):
        check_triton_can_compile(GPU)
    monkeypatch.setenv("CC", "my-cc")
    with pytest.raises(InputError, match="header files"):
        check_triton_can_compile(GPU)
    (tmp_path / "Python.h").touch()
    check_triton_can_compile(GPU)
