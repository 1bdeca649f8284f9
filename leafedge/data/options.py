"""The choices that decide how datasets are read and split."""

from dataclasses import dataclass
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.formats import model
from leafedge.formats.encodings import check_encoding
from leafedge.formats.taxonomy.labels import words

TASKS = tuple(model.TASKS)
SCHEMES = ("70/15/15", "80/20")
VISITS = ("day", "folder")
PROTOCOLS = ("clean", "paper")
FOLDS = 5
FORMATS = (
    *("pdr2018", "coco", "labelme", "voc", "yolo", "cvat"),
    *("label-studio", "huggingface", "csv", "folders"),
)
_COLUMNS = ("image_column", "label_column", "crop_column")


@dataclass(frozen=True)
class DataOptions:
    task: str = "classify"
    seed: int = 42
    crop: str | None = None  # for labels that name none
    labels: Path | None = None  # a file that renames, merges or drops labels
    healthy: tuple[str, ...] = ()  # other names of the healthy class
    group_by: str | None = None  # hold out whole visits: "day" or "folder"
    scheme: str | None = None  # None means "70/15/15"
    fold: int = 0  # under "80/20", the fold that is validation
    protocol: str = "clean"  # "paper" splits as the papers do, without the leak rules
    model_labels: tuple[str, ...] = ()  # of the trained model that the photos are for
    manifest_labels: tuple[str, ...] = ()  # of the manifest that the photos are added to
    format: str | None = None  # None: detected from the content
    image_column: str | None = None
    label_column: str | None = None
    crop_column: str | None = None
    encoding: str | None = None  # of text and of names in a zip. None means UTF-8.
    fallback_task: str | None = None  # for datasets that lack what `task` needs

    @property
    def columns(self) -> dict[str, str]:
        """The headings that the user gave, by their option."""
        return {option: heading for option in _COLUMNS if (heading := getattr(self, option))}

    @property
    def needs_boxes(self) -> bool:
        """Whether the task learns from a photo's boxes rather than from its label."""
        return self.task != "classify"

    def __post_init__(self) -> None:
        for name, value, allowed in (
            ("task", self.task, TASKS),
            ("scheme", self.scheme or SCHEMES[0], SCHEMES),
            ("group_by", self.group_by or VISITS[0], VISITS),
            ("protocol", self.protocol, PROTOCOLS),
            ("the dataset's format", self.format or FORMATS[0], FORMATS),
            ("fold", self.fold, range(FOLDS)),
        ):
            if value not in allowed:
                choices = ", ".join(map(str, allowed))
                raise InputError(f"{name} must be one of {choices}, not {value!r}")
        if self.group_by and self.protocol == "paper":
            raise InputError(
                "group_by needs `protocol: clean`, because `protocol: paper` splits photo by photo"
            )
        for option, heading in self.columns.items():
            if not isinstance(heading, str):
                raise InputError(f"{option} needs a column's heading, as text, not {heading!r}")
        if self.encoding is not None:
            check_encoding(self.encoding)
        if self.crop is not None and not words(self.crop):
            raise InputError(f"--crop needs a crop's name, such as coffee, not {self.crop!r}")
