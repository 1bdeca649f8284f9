"""What a farm's soft photos do to `retake: blurred`."""

import pytest
from PIL import Image, ImageFilter

import leafedge

pytestmark = pytest.mark.full


def blurred(path, radius):
    return Image.open(path).filter(ImageFilter.GaussianBlur(radius))


def retakes(model, paths, radius):
    return [model.predict(blurred(path, radius)).status == "retake" for path in paths]


@pytest.mark.parametrize("are_sick", [True, False])
def test_only_soft_photos_of_sick_leaves_lower_the_limit(are_sick, shared, tmp_path):
    others = []
    for folder in sorted((shared / "leaves/cashew").iterdir()):
        (tmp_path / "farm" / folder.name).mkdir(parents=True)
        paths = sorted(folder.iterdir())[::4]
        others += paths[16:]
        for at, path in enumerate(paths[:16]):
            is_soft = at % 2 and (folder.name != "healthy") == are_sick
            blurred(path, 2.5 * is_soft).save(tmp_path / "farm" / folder.name / f"{path.stem}.png")
    options = {"crop": "cashew", "allow_shortcuts": True, "out": tmp_path / "adapted"}
    adapted = leafedge.adapt("starter-small", tmp_path / "farm", **options)
    exported = leafedge.export(adapted.path, target="cpu", precision="fp32", out=tmp_path / "again")

    before = retakes(leafedge.load("starter-small"), others, 2.5)
    assert sum(before) > len(others) / 2
    for model in map(leafedge.load, (adapted, exported)):
        after = retakes(model, others, 2.5)
        assert sum(after) < sum(before) / 2 if are_sick else after == before
        assert sum(retakes(model, others, 8)) > 0.8 * len(others)
