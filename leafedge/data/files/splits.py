"""The splits that names of folders and files give, and lists that are folds rather than splits."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from leafedge.data.dataset import RANK
from leafedge.formats.manifest import Split
from leafedge.formats.taxonomy.labels import spelling, words

_SPLIT = re.compile(
    r"(?:obj)?"  # CVAT's obj_train_data
    r"(?:(?P<train>train(?:ing|val)?)|(?P<val>val(?:id|idate|idation)?|dev)|(?P<test>test(?:ing)?))"
    r"(?:set|data|dataset|images|split|\d{4})?"
)
_FOLD = re.compile(r"k?fold\d+")


@lru_cache(4096)
def split_named(name: str) -> Split | None:
    match = _SPLIT.fullmatch(spelling(name))
    if not match:
        return None
    return "train" if match["train"] else "val" if match["val"] else "test"


def is_fold_name(name: str) -> bool:
    return bool(_FOLD.fullmatch(spelling(name)))


def split_of_path(name: str) -> Split | None:
    """The split that the innermost such folder of a file's path names."""
    return next(filter(None, map(split_named, name.split("/")[-2::-1])), None)


@lru_cache(4096)
def split_of_annotation(name: str) -> Split | None:
    """From a file name such as `instances_val2017.json`, or else from its folders."""
    splits = set(filter(None, map(split_named, words(Path(name).stem))))
    return splits.pop() if len(splits) == 1 else split_of_path(name)


class SplitLists:
    """Which photos each annotation file, or each fold in one, puts in each split."""

    def __init__(self) -> None:
        self._lists: dict[Split, dict[str, set[str]]] = {
            split: defaultdict(set) for split in RANK if split
        }

    def add(self, source: str, split: Split | None, photo: str) -> None:
        if split:
            self._lists[split][source].add(photo)

    def without_folds(self, photos: Collection[str]) -> dict[str, Split | None]:
        """The split that is left for each photo that cross-validation lists hold out."""
        listed = {split: set[str]().union(*each.values()) for split, each in self._lists.items()}
        folded = [split for split in listed if self._are_folds(split, listed, len(photos))]
        fixed = [split for split in reversed(listed) if split not in (*folded, "train")]
        return {
            photo: next((split for split in fixed if photo in listed[split]), split_of_path(photo))
            for held_out in folded
            for photo in listed[held_out]
        }

    def _are_folds(self, split: Split, listed: dict[Split, set[str]], count: int) -> bool:
        """Several lists that hold out different photos: all in turn, or ones also trained on."""
        held_out = listed[split]
        if split == "train" or all(each == held_out for each in self._lists[split].values()):
            return False
        trained = listed["train"] if len(self._lists["train"]) > 1 else set()
        rest = count - (len(listed["test"] - held_out))
        return 2 * len(held_out & trained) > len(held_out) or len(held_out) >= 0.9 * rest
