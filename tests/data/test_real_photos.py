"""The real datasets read, split and audit as their descriptions say."""

import io
import random
from collections import Counter, defaultdict

import pytest
from data.builders import boxes, read, sizes, splits
from PIL import Image

from leafedge.data.audit.findings import audit_datasets
from leafedge.data.duplicates.fingerprints import find_seen, pack_fingerprints
from leafedge.data.duplicates.scan import scan_photos
from leafedge.data.duplicates.similarity import find_copies
from leafedge.data.load import load_manifest
from leafedge.data.options import DataOptions
from leafedge.data.summary import summarise
from leafedge.formats.manifest import Photo
from leafedge.formats.taxonomy.crops import known_labels


@pytest.mark.parametrize(
    ("folder", "images", "box_count", "class_count", "official"),
    [
        ("leaves/plantvillage", 2127, 0, 38, {}),
        ("leaves/plantdoc", 2204, 7305, 27, {"train": 1968, "test": 236}),
        ("leaves/ibean", 1145, 0, 3, {"train": 884, "val": 133, "test": 128}),
        ("leaves/bean-boxes", 796, 3366, 2, {"train": 534, "val": 180, "test": 82}),
        ("awkward/voc", 14, 18, 7, {}),
        ("awkward/coco", 14, 18, 7, {"test": 14}),
        ("awkward/kaggle-plantvillage", 48, 0, 15, {}),
        ("awkward/nested-beans", 9, 0, 3, {}),
        ("awkward/grape-repack", 80, 0, 4, {"train": 60, "test": 20}),
    ],
)
def test_counts(shared, folder, images, box_count, class_count, official):
    summary = summarise(read(shared / folder), DataOptions())
    assert (summary.images, summary.boxes, len(summary.classes)) == (images, box_count, class_count)
    assert summary.splits == official
    assert len(summary.skipped) == (folder in ("awkward/voc", "awkward/kaggle-plantvillage"))
    assert set(summary.classes) <= set(known_labels())


def test_voc_and_coco_agree_and_boxes_follow_exif(shared):
    voc, coco = read(shared / "awkward/voc"), read(shared / "awkward/coco")
    (turned,) = [each for each in voc.samples if each.path.name == "e33155.jpg"]
    assert turned.scan.size == (600, 800)
    assert turned.boxes[0].xyxy == pytest.approx((157, 156, 525, 728), abs=1)
    for ours, theirs in zip(boxes(voc).values(), boxes(coco).values(), strict=True):
        for (label, xyxy), (other_label, other) in zip(ours, theirs, strict=True):
            assert (label, xyxy) == (other_label, pytest.approx(other, abs=1))


def test_sources_share_one_label_space(shared):
    def found(folder):
        return set(read(shared / folder).mapping.values())

    plantvillage = found("leaves/plantvillage")
    assert found("leaves/plantdoc") < plantvillage
    assert found("awkward/kaggle-plantvillage") < plantvillage
    beans = {"bean/angular_leaf_spot", "bean/healthy", "bean/rust"}
    assert found("awkward/nested-beans") == found("leaves/ibean") == beans
    assert found("leaves/bean-boxes") == beans - {"bean/healthy"}


def test_plantdoc_boxes_cover_2131_photos(shared):
    assert sum(bool(each.boxes) for each in read(shared / "leaves/plantdoc").samples) == 2131


def test_phone_photos(shared):
    folder = shared / "leaves/phone-photos"
    scans, broken = scan_photos(folder.glob("*.jpg"))
    assert not broken
    megapixels = {path.name: round(s.size[0] * s.size[1] / 1e6) for path, s in scans.items()}
    assert (megapixels["12mp.jpg"], megapixels["24mp-progressive.jpg"]) == (12, 24)
    assert scans[folder / "rotated.jpg"].orientation != 1


def test_audit_finds_grape_repacks_leaks(shared):
    specs = [str(shared / "awkward/grape-repack"), str(shared / "leaves/plantvillage")]
    audit = audit_datasets(specs, DataOptions())
    assert audit.datasets[0].leaked["test"] == 20
    (between,) = [each for each in audit.overlap if each.first != each.second]
    assert between.exact >= 40


def test_audit_finds_plantdocs_leaks_and_conflicts(shared):
    pairs = audit_datasets([str(shared / "leaves/plantdoc")], DataOptions()).pairs
    assert sum(pair.leak for pair in pairs) >= 12
    assert sum(pair.conflict for pair in pairs) >= 25


def test_audit_reports_bean_bursts_across_official_splits(shared):
    (beans,) = audit_datasets([str(shared / "leaves/bean-boxes")], DataOptions()).datasets
    assert beans.burst_neighbours > 50
    assert beans.leaked == {"val": 0, "test": 0}


def test_pooled_split(shared):
    specs = [str(shared / "leaves" / name) for name in ("plantvillage", "plantdoc", "ibean")]
    pooled = load_manifest(specs)
    tested = Counter(photo.region for photo in pooled.in_split("test"))
    assert (tested["plantdoc"], tested["ibean"]) == (236, 128)
    assert len({p.group for p in pooled.in_split("test") if p.region == "ibean"}) >= 125
    alone = load_manifest(specs[:1])
    assert splits(alone).items() <= splits(pooled).items()
    assert sizes(alone)["test"] / len(alone.photos) == pytest.approx(0.15, abs=0.02)
    assert set(
        Counter(label for label, _ in {(p.label, p.split) for p in alone.photos}).values()
    ) == {3}
    by_group = defaultdict(set)
    for photo in pooled.photos:
        by_group[photo.group].add(photo.split)
    assert all(len(each) == 1 for each in by_group.values())
    assert max(Counter(photo.group for photo in pooled.photos).values()) <= 40
    assert not find_seen(pack_fingerprints(pooled.in_split("train")), pooled.in_split("test"))


def test_planted_copies_are_found_and_nothing_else(shared, tmp_path):
    # These two hold no copies of their own, so every pair that was not planted is false.
    samples = [
        s for name in ("plantvillage", "ibean") for s in read(shared / "leaves" / name).samples
    ]
    rng = random.Random(1)
    chosen = rng.sample(range(len(samples)), 300)
    for at in chosen:
        with Image.open(samples[at].path) as original:
            image = original.convert("RGB").resize((rng.randint(90, 380),) * 2)
        image = image.transpose(rng.choice(list(Image.Transpose))) if at % 4 else image
        encoded = io.BytesIO()
        image.save(encoded, "JPEG", quality=rng.randint(30, 90))
        (tmp_path / str(at)).write_bytes(encoded.getvalue())
    planted, _ = scan_photos(tmp_path / str(at) for at in chosen)
    scans = [each.scan for each in samples] + [planted[tmp_path / str(at)] for at in chosen]
    found = {tuple(sorted(pair)) for pair in find_copies(scans)}
    expected = {(at, len(samples) + number) for number, at in enumerate(chosen)}
    assert len(found & expected) >= 0.98 * len(expected)
    assert len(found - expected) < len(scans) / 1000

    blob = pack_fingerprints(each.photo("") for each in samples)
    copies = [Photo(scan.id, path, "planted") for path, scan in planted.items()]
    assert len(find_seen(blob, copies)) >= 0.95 * len(copies)
