"""The figures that stand beside ours, read again from the papers' text."""

import re

import pytest

from leafedge.measuring.studies.report.papers import PAPERS

MULTI_CROP, GRAPE = (
    {table: published.figures for table, published in PAPERS[paper].items()}
    for paper in ("multi-crop", "grape")
)
REGIONS = ["plantvillage", "plantdoc", "ccmt", "mak", "nmaist", "psfd-musa"]
MODELS = {
    "vit_small_patch16_224": ["ViT-S/16"],
    "resnet50": ["ResNet-50"],
    "resnet18": ["ResNet-18"],
    "efficientnet_b0": ["EffNet-B0", "EfficientNet-B0"],
    "efficientnet_b3": ["EffNet-B3", "EfficientNet-B3"],
    "mobilenetv3_large_100": ["MobileNetV3", "MobileNetV3-Large"],
    "convnext_tiny": ["ConvNeXt-T", "ConvNeXt-Tiny"],
    "swin_tiny_patch4_window7_224": ["Swin-T", "Swin-Tiny"],
    "mobilevit_s": ["MobileViT-S"],
    "deit_small_patch16_224": ["DeiT-S/16"],
}
NAMES = {spelling: name for name, spellings in MODELS.items() for spelling in spellings} | {
    "RF-DETR-Nano": "rfdetr-nano",
    "MLD dataset": "all",
    "Mildew symptom dataset": "grape-mildew",
    "LDD leaf-only subset": "ldd",
    "Bellpepper": "bell_pepper",
    "Beans": "bean",
    "Bananas": "banana",
}
GRAPE_SETS = (
    "GVLiD|NGLD|PlantVillage|PDR2018|GLDD Augmented|GLDD|GLHCD|New Plant Diseases|GL-Portugal"
    "|Mildew symptom dataset|LDD leaf-only subset|FD-Confounders"
)


def ours(name):
    name = re.sub(r"\s\[\d+\]", "", name)
    return NAMES.get(name, name.lower().replace(" ", "-"))


def reader(path):
    paragraphs = path.read_text(encoding="utf-8").replace("\xa0", " ").split("\n\n")

    def after(caption):
        return next(paragraphs[at + 1] for at, p in enumerate(paragraphs) if p.startswith(caption))

    return after


@pytest.fixture
def multi_crop(shared):
    return reader(shared / "papers/multi-crop-benchmark.txt")


@pytest.fixture
def grape(shared):
    return reader(shared / "papers/grape-benchmark.txt")


def rows(table, headings=1):
    return [line.split("\t") for line in table.strip("\n").splitlines()[headings:]]


def run_on_rows(table):
    """Some of the grape paper's tables are one line. A row starts at a dataset's name."""
    parts = re.split(rf"\b({GRAPE_SETS})", table)[1:]
    return [(ours(name), rest) for name, rest in zip(parts[::2], parts[1::2], strict=True)]


def means(text):
    return [" ± ".join(each) for each in re.findall(r"([\d.]+) ?\$\{\}_\{\\text\{([\d.]+)", text)]


def shares(text):
    found = re.findall(r"(\d)\.(\d\d)(\d\d)\b", text)
    return [f"{int(whole + tens)}.{rest}" for whole, tens, rest in found]


def test_multi_crop_tables_i_and_ii(multi_crop):
    assert MULTI_CROP["datasets"] == {
        (ours(name), column): cell
        for name, _, *cells in rows(multi_crop("TABLE I:"))
        for column, cell in zip(("photos", "crops"), cells, strict=True)
    }
    expected = {}
    for name, *ticks in rows(multi_crop("TABLE II:")):
        crop, classes = name.rstrip(")").split("(")
        cells = zip(["classes", *REGIONS], [classes, *ticks[:6]], strict=True)
        expected |= {(ours(crop), column): cell for column, cell in cells if cell}
    assert MULTI_CROP["crop_coverage"] == expected


def test_multi_crop_tables_iii_and_iv(multi_crop):
    columns = [(head, level) for head in ("flat", "hilead") for level in ("crop", "disease")]
    assert MULTI_CROP["regions"] == {
        (source, ours(region), *column): cell
        for part, source in zip("abc", ("plantvillage", "plantdoc", "all"), strict=True)
        for region, *cells in rows(multi_crop(f"({part}) Model trained"), 2)
        for column, cell in zip(columns, means("".join(cells)), strict=True)
    }
    assert MULTI_CROP["per_crop"] == {
        (ours(crop), region, *column): cell
        for crop, *cells in rows(multi_crop("TABLE IV:"), 2)
        for region, both in zip(REGIONS, cells, strict=True)
        for column, cell in zip(columns[2:], means(both), strict=False)
    }


def test_grape_tables_1_and_3(grape):
    expected = {}
    for name, rest in run_on_rows(grape("Table 1:")) + run_on_rows(grape("Table 3:")):
        rest = re.sub(r"(\d),?(\d+) ?\$?\\times\$? (\d),?(\d+)", r"\1\2x\3\4", rest).lower()
        found = re.match(
            r" \[\d+\] (?P<photos>\S+) (?P<classes>\d) (?:(?P<boxes>[\d,]+) )?"
            r"\$?(?P<size>\d+x\d+|varying)(?:.* (?P<splits>yes|no) *$)?",
            rest,
        )
        expected |= {(name, key): cell for key, cell in found.groupdict().items() if cell}
    hermos = re.search(
        r"contained (\d+) source images, from which (\S+) annotated regions .* across four classes",
        grape("Region-level classification represents"),
    )
    cells = {"photos": hermos[1], "boxes": hermos[2], "classes": "4"}
    assert GRAPE["datasets"] == expected | {("hermos", key): cell for key, cell in cells.items()}


def test_grape_tables_2_and_4(grape):
    """The text keeps how many ticks a row has, and not their columns."""
    for name, ticks in run_on_rows(f"{grape('Table 2:')} {grape('Table 4:')}"):
        assert ticks.count("✓") == sum(key[1] == name for key in GRAPE["class_coverage"])


def test_grape_tables_5_and_6(grape):
    expected = {}
    for number, work in ((5, "GMACs"), (6, "GFLOPs")):
        pattern = r"(\S+) (?:\[\d+\] [^$]+)?\$\\sim\$([\d.]+)M \$\\sim\$([\d.]+)"
        for name, parameters, operations in re.findall(pattern, grape(f"Table {number}:")):
            expected |= {(ours(name), "parameters"): parameters, (ours(name), work): operations}
    assert GRAPE["models"] == expected


def test_grape_tables_7_11_and_12(grape):
    models = map(ours, grape("Table 7:").split()[1:11])
    expected = {
        (model, name, "accuracy"): shares(rest)[at]
        for at, model in enumerate(models)
        for name, rest in run_on_rows(grape("Table 7:"))
    }
    for model, share in rows(grape("Table 11:")):
        expected[ours(model), "hermos", "accuracy"] = shares(share)[0]
    dataset = None
    for name, model, *cells in rows(grape("Table 12:")):
        dataset = ours(name) or dataset
        for metric, cell in zip(("map50", "map50_95"), cells, strict=True):
            expected[ours(model), dataset, metric] = shares(cell)[0]
    assert GRAPE["within"] == expected


def test_grape_tables_8_and_9(grape):
    expected = {}
    for name, disease, model, share in rows(grape("Table 8:")):
        label = "grape/" + disease.split(" /")[0].lower().replace(" ", "_")
        expected[ours(name), ours(model), label, "accuracy"] = shares(share)[0]
    assert GRAPE["per_class"] == expected
    assert GRAPE["overlap"] == {
        (ours(a), ours(b), "exact"): n for a, b, n in rows(grape("Table 9:"))
    }


def test_grape_tables_10_and_13(grape):
    matrix = [
        (name, shares(rest)) for name, rest in run_on_rows(grape("Table 10:")) if shares(rest)
    ]
    expected = {
        (ours("Swin-Tiny"), source, target, "accuracy"): cell
        for source, cells in matrix
        for (target, _), cell in zip(matrix, cells, strict=True)
    }
    pairs = run_on_rows(grape("Table 13:"))
    for (source, _), (target, rest) in zip(pairs[::2], pairs[1::2], strict=True):
        for metric, cell in zip(("map50", "map50_95"), shares(rest), strict=True):
            expected["yolo26s", source, target, metric] = cell
        expected[target, "photos"], expected[target, "boxes"] = rest.split()[:2]
    assert GRAPE["cross"] == expected
