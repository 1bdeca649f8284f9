"""The Python API: the script in the docs, and its agreement with the commands."""

import inspect
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import click
import pytest
from commands import TINY
from commands import leafedge as cli

import leafedge
from leafedge.api.arguments import Reading
from leafedge.cli.main import main
from leafedge.data.drawn import draw_leaf
from leafedge.formats.bundle import BUNDLE, BUNDLE_FILE, read_bundle
from leafedge.formats.run import read_run
from leafedge.measuring.report.comparison import read_results
from leafedge.training.classify.recipes import RECIPES

ROOT = Path(__file__).parents[1]
OLD_BUNDLE = ROOT / "tests/fixtures/version-1/bundle"
TINY_FLAGS = {"model": "test_resnet", "weights": "none", "size": 64}
# Each function, with the arguments that its command requires.
VERBS = {
    "train": ["photos"],
    "import_model": ["model.onnx", "--out=run"],
    "distill": ["run"],
    "export": ["--target=cpu"],
    "adapt": ["bundle", "photos", "--out=adapted"],
    "deploy": [],
    "bench": ["bundle"],
    "report": ["results"],
    "survey": ["log"],
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def python(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_script_in_the_docs_goes_from_photos_to_a_report(drawn, monkeypatch, capsys):
    monkeypatch.setitem(RECIPES, "field", replace(RECIPES["field"], **TINY_FLAGS))
    for disease in ("healthy", "rust"):
        shutil.copytree(Path(drawn[0]) / "bean" / disease, f"photos/{disease}")
    draw_leaf("bean/rust", "lab", 999).save("leaf.jpg")
    script = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1]
    made = {}
    exec(script, made)

    run, bundle, results, report = (made[name] for name in ("run", "bundle", "results", "report"))
    assert run.labels == ("bean/healthy", "bean/rust")
    assert run.metrics["photos"]["macro_f1"] == read_run(run.path).validation["photos"].macro_f1
    (exported,) = read_bundle(bundle.path).variants
    assert bundle.gate == {exported.name: exported.gate.verdict} and bundle.zip is None
    assert made["answer"].label == "bean/rust"
    (stored,), (variant,) = read_results([results.path]), results.variants
    figure = stored.regions["photos"].metrics["macro_f1"]
    assert variant.metrics["photos"]["macro_f1"] == figure.value
    assert variant.intervals["photos"]["macro_f1"] == (figure.low, figure.high)
    assert variant.latency_ms["p90"] == stored.latency.percentile(90)
    assert variant.variant == exported.name and not results.failures
    assert report.best == {"classify": {variant.device: variant}}
    assert "bean/rust" in Path(report).read_text()
    assert str(run) in repr(run) and "macro_f1" in repr(run)
    assert "Bundle: " not in capsys.readouterr().out  # only the commands print


def test_a_function_makes_the_run_that_its_command_makes(drawn):
    printed = cli("train", *drawn, *TINY, "--set=views=[]", "--seed=3").stdout
    run = leafedge.train([Path(drawn[0]), drawn[1]], **TINY_FLAGS, set={"views": []}, seed=3)
    assert printed == f"{run.summary}\nRun: {run}\n"  # the folder's name is a hash of the job


def test_each_step_takes_the_name_of_the_healthy_class(drawn):
    for disease, name in (("healthy", "buena"), ("rust", "rust")):
        shutil.copytree(Path(drawn[0]) / "bean" / disease, f"bean/{name}")
    run = leafedge.train("bean", healthy="buena", **TINY_FLAGS, set={"views": []})
    assert run.labels == ("bean/healthy", "bean/rust")
    bundle = leafedge.export(run, target="cpu", precision="fp32", data="bean", healthy=["buena"])
    cli("bench", bundle, "--quick", "--data=bean", "--healthy=buena")
    (result,) = read_results([Path("results")])
    assert {answer.truth for answer in result.answers} == set(run.labels)


def test_distill_takes_a_run_and_gives_one(drawn):
    teacher = leafedge.train(drawn[0], **TINY_FLAGS, set={"views": []})
    student = leafedge.distill(teacher, **TINY_FLAGS | {"size": 32}, epochs=1, out=Path("student"))
    stored = read_run(Path("student"))
    assert student.path == Path("student") and student.labels == teacher.labels
    assert (stored.model.preprocessing.width, len(stored.history)) == (32, 1)
    assert student.metrics["lab"]["accuracy"] == stored.validation["lab"].accuracy


@pytest.mark.parametrize("verb", VERBS)
def test_a_function_has_its_commands_flags_and_defaults(verb):
    command = main.get_command(click.Context(main), verb.removesuffix("_model"))
    flags = command.make_context(verb, list(VERBS[verb])).params
    flags.pop("as_json", None)  # only a command prints
    parameters = dict(inspect.signature(getattr(leafedge, verb)).parameters)
    if parameters.pop("reading", None):
        assert not any(flags.pop(name) for name in Reading.__annotations__)
    assert {name for name in parameters if not name.startswith("on_")} == set(flags)
    for name, value in flags.items():
        if (default := parameters[name].default) is not inspect.Parameter.empty:
            assert str(default) == str(value) or (default, value) == (None, {}), name
    for option in (each for each in command.params if each.name in flags):
        assert option.opts[0].removeprefix("--").replace("-", "_") == option.name


@pytest.mark.parametrize(
    ("verb", "keywords", "message"),
    [
        ("train", {"data": []}, "at least one dataset"),
        ("train", {"data": "nowhere"}, "nowhere does not exist"),
        ("train", {"task": "segment"}, "task must be one of"),
        ("train", {"head": "tree"}, "head"),
        ("train", {"fold": 5}, "fold must be one of"),
        ("train", {"seed": "7"}, "--seed needs a whole number"),
        ("train", {"labels": "absent.yaml"}, "absent.yaml is not a file"),
        ("train", {"set": ["epochs=1"]}, "set takes a dict"),
        ("train", {"healthy": 0}, "--healthy needs the name of a class"),
        ("train", {"tile": True}, "is for detectors"),
        ("import_model", {}, "model.onnx does not exist"),
        ("import_model", {"classes": ["a", "b"]}, "--classes .* is not a file"),
        ("import_model", {"mean": "0,5"}, "--mean"),
        ("import_model", {"std": 0}, "--std"),
        ("import_model", {"resize": "fit"}, "--resize"),
        ("import_model", {"set": {"epochs": 1}}, "no setting epochs"),
        ("distill", {"group_by": "week"}, "group_by must be one of"),
        ("distill", {"epochs": 0}, "epochs"),
        ("export", {"target": "toaster"}, "no target toaster"),
        ("export", {"format": "coreml"}, "--format must be one of"),
        ("export", {"precision": "int4"}, "--precision must be one of"),
        ("export", {"max_drop": float("nan")}, "--max-drop needs a number from 0 to 100"),
        ("export", {"size": (640, 0)}, "WIDTHxHEIGHT"),
        ("bench", {"bundles": []}, "at least one bundle"),
        ("bench", {"threads": 0}, "--threads"),
        ("bench", {"threads": 1.5}, "--threads"),
        ("bench", {"sustain": 0}, "--sustain"),
        ("bench", {"min_score": "high"}, "--min-score"),
        ("bench", {"tile_size": 0}, "--tile-size"),
        ("bench", {"tile": False, "tile_size": 64}, "contradict"),
        ("bench", {"out": __file__}, "test_api.py: Not a directory"),
        ("report", {"budget_ms": 0}, "--budget-ms"),
        ("report", {"results": "."}, "holds no results"),
    ],
)
def test_a_bad_value_is_an_input_error_and_writes_nothing(verb, keywords, message):
    needed = {
        "train": {"data": "photos"},
        "import_model": {"source": "model.onnx", "out": "run"},
        "distill": {"run": "run"},
        "export": {"run": "run", "target": "cpu"},
        "bench": {"bundles": OLD_BUNDLE},
        "report": {"results": "results"},
    }
    with pytest.raises(leafedge.InputError, match=message):
        getattr(leafedge, verb)(**needed[verb] | keywords)
    assert not any(Path().iterdir())


@pytest.fixture
def broken():
    """A bundle whose model does not match its checksum."""
    folder = shutil.copytree(OLD_BUNDLE, Path("broken"))
    bundle = read_bundle(folder)
    BUNDLE.write(replace(bundle, variants=bundle.variants[:1]), folder / BUNDLE_FILE)
    (folder / bundle.variants[0].files[0]).write_bytes(b"cut short")
    return folder


def test_bench_tells_of_each_variant_as_it_finishes_and_lists_failures(broken):
    events = []

    def note(outcome):
        events.append((outcome, len(list(Path("results").glob("*.json")))))

    results = leafedge.bench([broken, OLD_BUNDLE], quick=True, on_result=note, on_failure=note)
    (failure,) = results.failures
    assert "checksum" in str(failure) and results.variants
    assert events == [(failure, 0), *((v, n) for n, v in enumerate(results.variants, 1))]


def test_bench_raises_when_nothing_was_measured(broken, caplog):
    with pytest.raises(leafedge.InputError, match="checksum"):
        leafedge.bench(broken, quick=True)
    assert "checksum" in caplog.text


def test_the_bench_command_prints_a_failure_once_and_exits_by_what_was_measured(broken):
    assert cli("bench", broken, broken, "--quick", exit_code=2).stderr.count("checksum") == 1
    partly = cli("bench", broken, OLD_BUNDLE, "--quick", exit_code=1)
    assert "checksum" in partly.stderr and "Results: results" in partly.stdout


def test_an_unknown_keyword_is_refused_and_the_ones_for_reading_are_named():
    with pytest.raises(TypeError, match=r"'format'.*data_format"):
        leafedge.train("photos", format="csv")


def test_importing_leafedge_imports_only_its_errors():
    script = (
        "import sys; before = set(sys.modules); import leafedge; print(*set(sys.modules) - before)"
    )
    loaded = python(script).split()
    own = {name for name in loaded if name.split(".")[0] not in sys.stdlib_module_names}
    assert own == {"leafedge", "leafedge._support", "leafedge._support.errors"}


def test_bench_and_report_need_no_torch_and_train_names_its_extra():
    script = f"""
import sys
sys.modules["torch"] = sys.modules["timm"] = None
import leafedge
print(leafedge.report(leafedge.bench({str(OLD_BUNDLE)!r}, quick=True), out="report.md"))
try:
    leafedge.train(".")
except leafedge.InputError as error:
    print(error)
"""
    report, refusal = python(script).splitlines()
    assert "Made by leafedge" in Path(report).read_text() and "[train]" in refusal


def test_no_submodule_can_hide_a_public_name():
    """Importing a submodule binds its name in the package, over a function of that name."""
    submodules = {path.stem for path in Path(leafedge.__file__).parent.glob("*.py")}
    submodules |= {path.parent.name for path in Path(leafedge.__file__).parent.glob("*/*.py")}
    assert not submodules & set(leafedge.__all__)
    assert all(callable(getattr(leafedge, name)) for name in leafedge.__all__)


def test_the_docs_name_all_that_is_public():
    page = (ROOT / "docs/python.md").read_text()
    assert [name for name in leafedge.__all__ if f"`{name}" not in page] == []
