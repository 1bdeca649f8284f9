"""What is redone, what a failure costs, and the same study on Dask."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest
from measuring.studies.studies import TINY, study, table, written

from leafedge.formats.result import SCORES
from leafedge.measuring.studies import work

# The first worker to start a second job dies with it, and with its first job's outcome.
KILLER = """
import os, signal
from distributed import WorkerPlugin

class Killer(WorkerPlugin):
    started = 0

    def transition(self, key, start, finish, **_):
        self.started += finish == "executing"
        if self.started == 2:
            self.started += 1
            try:
                os.mkdir("killed")
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)

async def dask_setup(worker):
    await worker.plugin_add(plugin=Killer())
"""


@pytest.fixture
def photos(drawn, tmp_path):
    for name, folder in zip(("lab", "field"), drawn, strict=True):
        shutil.copytree(f"{folder}/bean", tmp_path / "photos" / name / "bean")
    return {"datasets": ["photos/lab", "photos/field"], "train_on": "each", **TINY}


def test_only_jobs_whose_inputs_changed_are_done(photos, tmp_path):
    assert "4 jobs (2 train, 2 score), 0 done" in study(tmp_path, "--dry-run", **photos).stdout
    assert not (tmp_path / "out").exists()
    study(tmp_path, **photos)
    first = written(tmp_path, "runs/*/run.json") | written(tmp_path, "scores/*")

    def left(**changes):
        lines = study(tmp_path, "--dry-run", **photos | changes).stdout.splitlines()
        return [line.removeprefix("to do  ") for line in lines if line.startswith("to do")]

    (tmp_path / "photos").rename(tmp_path / "moved")
    photos["datasets"] = ["moved/lab", "moved/field"]
    assert left(title="Another", models=[{"model": "test_resnet", "name": "mine"}]) == []
    assert all("hilead" in job for job in left(heads=["flat", "hilead"]))
    assert len(left(seed=1)) == len(left(settings=TINY["settings"] | {"penalty": 1})) == 4
    for photo in list((tmp_path / "moved/field/bean/rust").iterdir())[:8]:
        photo.unlink()
    assert "train test_resnet on field" in left()
    assert "train test_resnet on lab" not in left()
    study(tmp_path, **photos)
    assert len(written(tmp_path, "runs/*/run.json")) == 3
    assert {path: path.stat().st_mtime_ns for path in first} == first


def test_a_failed_job_loses_no_other_and_is_tried_again(photos, tmp_path, monkeypatch):
    calls, train = [], work.train

    def fails_once(*arguments):
        calls.append(arguments)
        if len(calls) == 1:
            raise RuntimeError("CUDA out of memory")
        train(*arguments)

    monkeypatch.setattr(work, "train", fails_once)
    photos |= {"folds": 2, "train_on": "lab"}
    result = study(tmp_path, **photos, exit_code=1)
    assert "error: train test_resnet on lab, fold 0: Traceback" in result.stderr
    assert "CUDA out of memory" in (tmp_path / "out/report/study.html").read_text()
    assert table(tmp_path, "Within")["lab, test_resnet", "accuracy"]["marks"] == "1 of 2 folds"
    study(tmp_path, **photos)
    assert len(calls) == 3
    assert table(tmp_path, "Within")["lab, test_resnet", "accuracy"]["marks"] == ""


def test_an_interrupted_study_resumes(photos, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(work, "score", interrupt)
        study(tmp_path, **photos, exit_code=1)
    trained = written(tmp_path, "runs/*/run.json")
    assert len(trained) == 1
    assert "4 jobs, of which 1 are done already" in study(tmp_path, **photos).stderr
    assert trained.items() < written(tmp_path, "runs/*/run.json").items()


def test_a_folder_that_is_not_a_studys_is_left_alone(photos, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/notes.txt").write_text("mine")
    assert "left alone" in study(tmp_path, **photos, exit_code=2).stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["notes.txt"]


def test_dask_gives_the_same_metrics_though_a_worker_is_killed(drawn, tmp_path):
    import torch
    from distributed import LocalCluster, SchedulerPlugin

    keys = {"datasets": drawn, "train_on": "each", "folds": 2, **TINY}
    here, there = tmp_path / "here", tmp_path / "there"
    here.mkdir(), there.mkdir()
    study(here, **keys)

    (tmp_path / "killer.py").write_text(KILLER)
    environment = os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **loopback) as cluster, ExitStack() as stack:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        command += ["--no-nanny", "--nthreads=1", "--resources=GPU=1", "--preload=killer.py"]
        workers = [subprocess.Popen(command, cwd=tmp_path, env=environment) for _ in range(2)]
        for worker in workers:
            stack.enter_context(worker)
            stack.callback(worker.kill)
        cluster.wait_for_workers(2, timeout=600)
        asked = {}

        class Watcher(SchedulerPlugin):
            def transition(self, key, *_, **__):
                if task := cluster.scheduler.tasks.get(key):
                    asked[key] = task.resource_restrictions or None

        cluster.scheduler.add_plugin(Watcher())
        study(there, "--scheduler", cluster.scheduler_address, **keys)
        assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}

    assert len(asked) == 8
    assert all(wish == ({"GPU": 1} if "train" in key else None) for key, wish in asked.items())
    for name in ("report/figures.csv", *(f"scores/{p.name}" for p in here.glob("out/scores/*"))):
        assert (there / "out" / name).read_text() == (here / "out" / name).read_text()


def test_a_bad_scheduler_address_is_one_message(photos, tmp_path):
    result = study(tmp_path, "--scheduler", "bogus://127.0.0.1:1", **photos, exit_code=2)
    assert "no scheduler answers at bogus://127.0.0.1:1" in result.stderr


def test_a_run_and_its_export_answer_ok_equally_often(tiny_run, bundles, tmp_path):
    shares = []
    for model in (tiny_run, bundles("cpu")):
        work.score(model, tiny_run / "manifest.json", "paper", tmp_path / "scores.json")
        answers = SCORES.read(tmp_path / "scores.json").answers
        shares.append(sum(each.status == "ok" for each in answers) / len(answers))
    assert 0.1 < shares[0] == pytest.approx(shares[1], abs=0.1)
