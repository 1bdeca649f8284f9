"""The recipes, and the photos that the detector libraries are given."""

import numpy as np
import pytest
from commands import leafedge
from PIL import Image

from leafedge.formats.manifest import Manifest, Photo
from leafedge.imaging.boxes import Box
from leafedge.training.detect.dataset import write_dataset
from leafedge.training.detect.recipes import detector_recipe

YOLO = {
    r"for 100 epochs using an input resolution of $1,024\times 1,024$": {
        "epochs": 100,
        "size": 1024,
    },
    "pixels and a batch size of 8": {"batch_size": 8},
    "seed was fixed to 1, four data-loading workers": {"training_seed": 1, "workers": 4},
    "conventional NMS-based output path": {"nms": True},
    "corresponding pretrained Ultralytics checkpoints": {"weights": "pretrained"},
}
RF_DETR = {
    r"100 epochs using an input resolution of $1024\times 1024$": {"epochs": 100, "size": 1024},
    "batch size of 2 and eight gradient accumulation steps": {"batch_size": 2, "accumulation": 8},
    "rate was $10^{-4}$, and four data-loading workers": {"lr": 1e-4, "workers": 4},
    "Exponential moving average weights were enabled": {"ema": True},
    "patience of 20 epochs and a minimum required validation improvement of 0.001": {
        "patience": 20,
        "min_improvement": 0.001,
    },
    "first three epochs were excluded from best-checkpoint": {"skip_best_epochs": 3},
}


@pytest.mark.parametrize(("model", "claims"), [("yolo26n", YOLO), ("rfdetr-nano", RF_DETR)])
def test_grape_follows_its_paper(shared, model, claims):
    paper = (shared / "papers/grape-benchmark.txt").read_text()
    recipe = detector_recipe("grape", {"model": model})
    for words, settings in claims.items():
        assert words in paper
        assert {name: getattr(recipe, name) for name in settings} == settings


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model resnet18", "not a detector"),
        ("--recipe mld", "no recipe mld for detectors"),
        ("--size 100", "96 or 128"),
        ("--weights dinov2", "only with --model rfdetr-nano"),
        ("--head hilead", "no setting head"),
        ("--model finder --recipe grape", "no recipe for finder"),
        ("--set accumulation=4", "finder has no setting accumulation"),
        ("--set nms=false", "only with YOLO26"),
    ],
)
def test_an_impossible_recipe_is_refused_before_any_work(arguments, message):
    told = leafedge("train", "nowhere", "--task", "detect", *arguments.split(), exit_code=2)
    assert message in told.stderr


@pytest.mark.parametrize("tile", [None, 128])
def test_every_written_box_lies_on_its_lesion_in_a_turned_photo(tmp_path, tile):
    upright, box = Image.new("RGB", (300, 500)), (190, 310, 230, 370)
    upright.paste((255, 255, 255), box)
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.jpg", exif=exif, quality=95)
    photo = Photo("a", tmp_path / "a.jpg", "farm", boxes=(Box("bean/rust", box),), split="train")
    write_dataset(Manifest((photo,)), ["bean/healthy", "bean/rust"], tmp_path / "out", 64, tile)
    written = [path for path in (tmp_path / "out/train/labels").iterdir() if path.read_text()]
    assert len(written) > 2 if tile else len(written) == 1
    for path in written:
        pixels = np.asarray(Image.open(tmp_path / f"out/train/images/{path.stem}.jpg").convert("L"))
        rows, columns = np.nonzero(pixels > 127)
        label, x, y, width, height = map(float, path.read_text().split())
        written_box = np.array([x - width / 2, y - height / 2, x + width / 2, y + height / 2])
        seen = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        assert label == 1 and written_box * (pixels.shape[::-1] * 2) == pytest.approx(seen, abs=1)
