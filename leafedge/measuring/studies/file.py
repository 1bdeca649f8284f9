"""The study file, read and checked."""

import difflib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal

import msgspec

from leafedge._support.errors import InputError
from leafedge.data.files.text import read_text
from leafedge.data.files.yaml_text import load_yaml
from leafedge.data.options import FOLDS, DataOptions
from leafedge.exporting.targets import target_names
from leafedge.formats.bundle import PRECISIONS
from leafedge.measuring.benchmarking.devices import ssh_address
from leafedge.measuring.studies.report.pages import TABLES
from leafedge.measuring.studies.report.papers import PAPERS

ALL, EACH, ALL_BUT_ONE = "all", "each", "all-but-one"
NAMED_WEIGHTS = ("none", "pretrained", "dinov2")  # any others are a file
_TYPED = ("settings", "models", "quick")  # elsewhere, `2024` and `no` are names
_SET_BY = {"model": "models", "head": "heads", "scheme": "scheme"}


@dataclass(frozen=True)
class Study:
    """Its fields are the file's keys, which docs/studies.md describes."""

    datasets: dict[str, str]
    title: str = ""
    task: str = "classify"
    protocol: str = "clean"
    scheme: str | None = None
    folds: Annotated[int, msgspec.Meta(ge=1, le=FOLDS)] = 1
    seed: Annotated[int, msgspec.Meta(ge=0)] = 42
    crop: str | dict[str, str] | None = None
    labels: str | None = None
    healthy: tuple[str, ...] = ()
    group_by: str | None = None
    classes: tuple[str, ...] = ()
    train_on: tuple[str | tuple[str, ...], ...] = (ALL,)
    test_on: Literal["all", "own"] = "all"
    recipes: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] = ("field",)
    models: tuple[str | dict[str, Any], ...] = ()
    heads: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    targets: tuple[str, ...] = ()
    precisions: tuple[str, ...] = ()
    devices: tuple[str, ...] | dict[str, tuple[str, ...]] = ("local",)
    quick: bool = False
    paper: str | None = None
    tables: tuple[str, ...] = ()
    format: str | None = None
    image_column: str | None = None
    label_column: str | None = None
    crop_column: str | None = None
    encoding: str | None = None

    @property
    def crops(self) -> dict[str, str]:
        """Of the datasets that name their own."""
        return self.crop if isinstance(self.crop, dict) else {}

    def data_options(self, fold: int = 0) -> DataOptions:
        has_folds = self.folds > 1 or self.paper == "multi-crop"
        return DataOptions(
            task=self.task,
            seed=self.seed,
            crop=self.crop if isinstance(self.crop, str) else None,
            labels=Path(self.labels) if self.labels else None,
            healthy=self.healthy,
            group_by=self.group_by,
            scheme=self.scheme or ("80/20" if has_folds else "70/15/15"),
            fold=fold,
            protocol=self.protocol,
            format=self.format,
            image_column=self.image_column,
            label_column=self.label_column,
            crop_column=self.crop_column,
            encoding=self.encoding,
        )

    def training_sets(self) -> list[tuple[str, ...]]:
        names = tuple(self.datasets)
        words: dict[str, list[tuple[str, ...]]] = {
            ALL: [names],
            EACH: [(name,) for name in names],
            ALL_BUT_ONE: [tuple(each for each in names if each != name) for name in names],
        }
        sets: list[tuple[str, ...]] = []
        for entry in self.train_on:
            sets += words.get(entry, [(entry,)]) if isinstance(entry, str) else [entry]
        for members in sets:
            _check_choices("train_on", members, names)
            if not members:
                raise InputError("train_on leaves no dataset to train on")
        return list(dict.fromkeys(tuple(name for name in names if name in each) for each in sets))

    def devices_for(self, target: str) -> tuple[str, ...]:
        return self.devices.get(target, ()) if isinstance(self.devices, dict) else self.devices


_KEYS = [each.name for each in fields(Study)]
_LISTS = [each.name for each in fields(Study) if isinstance(each.default, tuple)]


def read_study(path: Path, datasets_folder: Path | None = None) -> Study:
    """Its paths come back absolute, so that they hold on a cluster's workers too."""
    try:
        values = _in_full(_parse(read_text(path)))
        study = msgspec.convert(values, Study, strict=False)
        _check(study)
    except msgspec.ValidationError as error:
        fault = str(error).replace("$.", "").replace("`array`", "a list")
        raise InputError(f"{path}: {fault}. docs/studies.md describes each key.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    home = path.parent
    return replace(
        study,
        title=study.title or path.stem,
        datasets={name: _at(datasets_folder or home, at) for name, at in study.datasets.items()},
        labels=study.labels and _at(home, study.labels),
        settings=_with_weights_at(home, study.settings),
        models=tuple(
            _with_weights_at(home, each) if isinstance(each, dict) else each
            for each in study.models
        ),
    )


def _parse(text: str) -> dict[str, Any]:
    as_text, typed = load_yaml(text, "it"), load_yaml(text, "it", typed=True)
    if not isinstance(as_text, dict):
        raise InputError("it is not a study. The shortest is `datasets: [photos]`.")
    _check_choices("a study", as_text, _KEYS, "key")
    return {
        key: (typed if key in _TYPED else as_text)[key] for key in as_text if typed[key] is not None
    }


def _in_full(values: dict[str, Any]) -> dict[str, Any]:
    """One value stands for a list of one, and a bare path for a dataset named after it."""

    def listed(value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    values = {key: listed(value) if key in _LISTS else value for key, value in values.items()}
    if isinstance(values.get("devices"), dict):
        values["devices"] = {target: listed(each) for target, each in values["devices"].items()}
    paths = listed(values.get("datasets"))
    if isinstance(paths, list) and all(isinstance(each, str) for each in paths):
        # A Windows path takes either kind of slash.
        values["datasets"] = {
            PureWindowsPath(each).name.removesuffix(".zip"): each for each in paths
        }
        if len(values["datasets"]) < len(paths):
            raise InputError("two datasets have the same name. Write each as `name: path`.")
    return values


def _check(study: Study) -> None:
    if not study.datasets:
        raise InputError("it lists no datasets")
    for name, path in study.datasets.items():
        if name in ("", "..", ALL, EACH, ALL_BUT_ONE) or "/" in name or "=" in name or not path:
            raise InputError(
                f"`{name}: {path}` is not a valid dataset entry. Write `name: path`. The name "
                "cannot contain / or =, or be all, each or all-but-one."
            )
    if study.data_options().scheme != "80/20" and study.folds > 1:
        raise InputError("folds needs `scheme: 80/20`, because the other scheme has no folds")
    study.training_sets()
    _check_choices("crop", study.crops, study.datasets, "dataset")
    _check_choices("targets", study.targets, target_names())
    _check_choices("precisions", study.precisions, ("auto", *PRECISIONS))
    _check_choices("tables", study.tables, TABLES)
    _check_choices("paper", [study.paper] if study.paper else [], PAPERS)
    if isinstance(study.devices, dict):
        _check_choices("devices", study.devices, study.targets, "target")
    for device in (each for target in study.targets for each in study.devices_for(target)):
        ssh_address(device)
    if not study.targets and (study.precisions or study.devices not in ((), ("local",))):
        raise InputError("precisions and devices need targets, such as `targets: [cpu]`")
    if misplaced := sorted(_SET_BY.keys() & study.settings.keys()):
        raise InputError(f"give {misplaced[0]} as `{_SET_BY[misplaced[0]]}:`, outside settings")


def _check_choices(
    where: str, given: Iterable[str], allowed: Collection[str], what: str = "choice"
) -> None:
    for value in given:
        if value not in allowed:
            nearest = difflib.get_close_matches(value, list(allowed), 1)
            hint = (
                f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(allowed)}"
            )
            raise InputError(f"{where} has no {what} `{value}`. {hint}")


def _with_weights_at(home: Path, settings: dict[str, Any]) -> dict[str, Any]:
    if settings.get("weights", "none") in NAMED_WEIGHTS:
        return settings
    return settings | {"weights": _at(home, str(settings["weights"]))}


def _at(folder: Path, path: str) -> str:
    return str((folder / Path(path.replace("\\", "/")).expanduser()).absolute())
