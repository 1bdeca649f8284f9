"""From what a user calls a bundle to its files. A command does this once."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.formats.advice import Advice, read_advice
from leafedge.formats.bundle import BUNDLE_FILE, Bundle, Variant, read_bundle, verified_file
from leafedge.formats.features import FEATURES_FILE, FeatureSample
from leafedge.formats.model_files import refuse_foreign_model
from leafedge.formats.rules import Trust
from leafedge.runtime.starters import FINDER, finder_run, ready_bundle


class NoFeaturesError(InputError):
    """The bundle is older than the site check, or was exported without its features."""


@dataclass(frozen=True)
class ResolvedBundle:
    name: Path  # as the user gave it, for messages
    folder: Path  # that holds `bundle.json`
    description: Bundle
    answers_leaves: bool = False  # its classifier is shown found leaves, not whole photos

    def read_advice(self) -> Advice:
        return read_advice(self.folder, self.description)

    def read_trust(self) -> Trust:
        """An earlier release's adapted bundle gets its test of resemblance from its features."""
        trust = self.description.model.trust
        if self.answers_leaves and trust.leaf_resemblance:
            rules = trust.rules | (trust.leaf_rules or {})
            resemblance = trust.resemblance | trust.leaf_resemblance
            return replace(trust, rules=rules, resemblance=resemblance)
        has_features = FEATURES_FILE in self.description.sha256
        if trust.resemblance or not (self.description.adaptation and has_features):
            return trust
        from leafedge.runtime.starters.resemblance import resemblance_of_farms

        tests = resemblance_of_farms(self.description.network, self.read_sample())
        return replace(trust, resemblance=tests)

    def read_sample(self) -> FeatureSample:
        if FEATURES_FILE not in self.description.sha256:
            raise NoFeaturesError(
                f"{self.name} has no training features, which the site check and `adapt` need. "
                "Export it again with this version of leafedge, and without --no-features."
            )
        sample = FeatureSample.load(verified_file(self.folder, self.description, FEATURES_FILE))
        return sample.with_leaves_as_photos() if self.answers_leaves else sample


def resolve_bundle(name: str | os.PathLike[str]) -> ResolvedBundle:
    """A folder, a `bundle.json`, a zip or a starter. The last two are unpacked into the cache."""
    folder = _folder_of(Path(name))
    return ResolvedBundle(Path(name), folder, read_bundle(folder))


def resolve_classifier(name: str | os.PathLike[str]) -> ResolvedBundle:
    """The bundle that `then` names."""
    bundle = resolve_bundle(name)
    if bundle.description.model.kind.finds_boxes:
        raise InputError(f"--then needs a classifier, and {name} is a detector")
    return bundle


def resolve_finder(bundle: ResolvedBundle, variant: Variant) -> ResolvedBundle:
    """The finder that is packed with a classifier's variant, or else the shipped one."""
    if packed := bundle.description.finder_alone(variant):
        return replace(bundle, description=packed)
    return shipped_finder()


def shipped_finder() -> ResolvedBundle:
    from leafedge.runtime.starters.filling import filled_bundle

    folder = filled_bundle(finder_run())
    return ResolvedBundle(Path(FINDER), folder, read_bundle(folder))


def _folder_of(path: Path) -> Path:
    if path.name == BUNDLE_FILE:
        return path.parent
    refuse_foreign_model(path, "bundle")
    if not path.is_file():
        return ready_bundle(path)
    from leafedge.formats.archives import unpacked

    folder = unpacked(path)
    return next((found.parent for found in folder.glob(f"*/{BUNDLE_FILE}")), folder)
