"""Each preset against the words of its paper, and against what training then does."""

from dataclasses import replace

import pytest
import torch
from grape_paper import GRAPE_MODELS, TABLE_5
from sklearn.utils.class_weight import compute_class_weight
from torchvision.transforms import v2

from leafedge._support.errors import InputError
from leafedge.training.classify.model import build_classifier
from leafedge.training.classify.recipes import RECIPES, recipe_named
from leafedge.training.classify.tuning.batches import augmentation, epoch_keys
from leafedge.training.classify.tuning.loop import class_weights, make_optimiser, stages_of
from leafedge.training.classify.tuning.objectives import LabelObjective

LABELS = ["bean/healthy", "bean/rust", "tomato/healthy"]
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
MLD = {
    "backbone pretrained on ImageNet": {"weights": "pretrained"},
    "first three stages frozen": {"frozen": ("conv1", "bn1", "layer1", "layer2")},
    "batch size of 32": {"batch_size": 32},
    "patience of 10": {"patience": 10},
    "WeightedRandomSampler and inverse-frequency loss": {
        "weighted_sampler": True,
        "weighted_loss": True,
    },
    "Adam (weight decay 1e-4)": {"optimiser": "adam", "weight_decay": 1e-4},
    "ReduceLROnPlateau": {"schedule": "plateau"},
    "224×224 cropping from 256×256": {"size": 224, "crop_share": 224 / 256, "square_resize": True},  # noqa: RUF001
    "±15° rotation": {"rotation": 15},
    "80% for the train set and 20% for the test set": {"scheme": "80/20"},
}
GRAPE = {
    "batch size of 64 for a maximum of 100 epochs": {"batch_size": 64, "epochs": 100},
    "head was optimized for five epochs": {"head_epochs": 5},
    "AdamW was used with a learning rate of $10^{-3}$": {"optimiser": "adamw", "head_lr": 1e-3},
    "weight decay of $10^{-4}$": {"weight_decay": 1e-4},
    "minimum learning rate set to $10^{-5}$": {"schedule": "cosine", "head_min_lr": 1e-5},
    "backbone was optimized with a learning rate of $10^{-4}$": {"backbone_lr": 1e-4, "frozen": ()},
    "minimum learning rate of $10^{-6}$": {"min_lr": 1e-6},
    "weighted cross-entropy loss with label smoothing of 0.1": {
        "weighted_loss": True,
        "label_smoothing": 0.1,
    },
    "improve for 20 consecutive epochs": {"patience": 20},
    "Four data-loading workers": {"workers": 4},
    "training batches were shuffled": {"weighted_sampler": False},
    "proportions of 70%, 15%, and 15%": {"scheme": "70/15/15"},
    "each with a probability of 0.5": {"flip_chance": 0.5},
    "factors of 0.3 and a hue factor of 0.1": {"colour_jitter": 0.3, "hue_jitter": 0.1},
    "grayscale conversion with a probability of 0.05": {"grey_chance": 0.05},
}
PAPERS = [
    ("mld", "multi-crop-benchmark.txt", MLD),
    ("grape", "grape-benchmark.txt", GRAPE),
]


def built(name, **overrides):
    recipe = RECIPES[name].with_overrides({"weights": "none"} | overrides)
    return recipe, *build_classifier(recipe, LABELS, 0)


@pytest.mark.parametrize(("name", "_", "claims"), PAPERS)
def test_a_preset_has_its_papers_settings(name, _, claims):
    for settings in claims.values():
        assert {key: getattr(RECIPES[name], key) for key in settings} == settings


@pytest.mark.parametrize(("_", "paper", "claims"), PAPERS)
def test_the_paper_says_so(shared, _, paper, claims):
    text = (shared / "papers" / paper).read_text()
    assert [phrase for phrase in claims if phrase not in text] == []


def optimisers(recipe, model):
    objective = LabelObjective(model, torch.tensor([0]), torch.ones(3), 0)
    for stage in stages_of(recipe):
        optimiser, schedule = make_optimiser(objective, recipe, stage)
        parts = model.encoder.backbone.named_parameters()
        yield (
            stage,
            optimiser,
            schedule,
            {name.split(".")[0] for name, p in parts if p.requires_grad},
        )


def test_a_stored_study_may_still_name_mld_tv():
    assert replace(recipe_named("mld-tv"), name="mld") == RECIPES["mld"]


def test_mld_trains_only_the_last_two_stages_of_resnet18_and_the_head():
    recipe, model, *_ = built("mld")
    assert (recipe.model, recipe.head_lr, recipe.backbone_lr) == ("resnet18.tv_in1k", 1e-3, 1e-4)
    assert model.encoder.backbone.pretrained_cfg["architecture"] == "resnet18"
    ((_, optimiser, schedule, learning),) = optimisers(recipe, model)
    assert learning == {"layer3", "layer4"} and type(optimiser) is torch.optim.Adam
    assert isinstance(schedule, torch.optim.lr_scheduler.ReduceLROnPlateau)


def test_grape_trains_the_head_and_then_everything():
    recipe, model, *_ = built("grape", model="resnet18")
    found = [
        (
            len(stage.epochs),
            [group["lr"] for group in optimiser.param_groups],
            schedule.eta_min,
            len(learning),
        )
        for stage, optimiser, schedule, learning in optimisers(recipe, model)
    ]
    assert found == [(5, [1e-3], 1e-5, 0), (95, [1e-3, 1e-4], 1e-6, 6)]


@pytest.mark.parametrize("name", GRAPE_MODELS)
def test_grape_builds_each_architecture_with_one_preprocessing(name):
    recipe, model, spec, architecture = built("grape", model=name)
    assert (spec.preprocessing.short_side, spec.preprocessing.width) == (256, 224)
    assert (architecture.mean, architecture.std) == IMAGENET
    count = sum(p.numel() for p in model.encoder.parameters()) + 1000 * (model.encoder.width + 1)
    assert count / 1e6 == pytest.approx(TABLE_5[name], abs=0.06)
    resize, crop = augmentation(recipe, spec.preprocessing).transforms[:2]
    assert (resize.size, type(crop), crop.size) == ([256], v2.RandomCrop, (224, 224))


def test_other_recipes_keep_the_statistics_that_go_with_the_weights():
    *_, architecture = built("field", model="mobilevit_xxs", size=64)
    assert (architecture.mean, architecture.std) == ((0, 0, 0), (1, 1, 1))


def test_the_loss_is_torchs_weighted_smoothed_cross_entropy():
    _, model, *_ = built("grape", model="test_resnet", size=32)
    targets, logits = torch.tensor([0, 0, 0, 1, 2, 2]), torch.randn(6, 3)
    weights = class_weights(targets, 3)
    balanced = compute_class_weight("balanced", classes=torch.arange(3).numpy(), y=targets.numpy())
    assert weights.tolist() == pytest.approx(balanced)
    expected = torch.nn.CrossEntropyLoss(weights, label_smoothing=0.1)(logits, targets)
    found = LabelObjective(model, targets, weights, 0.1).label_loss({"logits": logits}, targets)
    assert found == pytest.approx(expected.item())


def test_the_weighted_sampler_draws_classes_evenly():
    targets = torch.tensor([0] * 1900 + [1] * 100)
    keys = epoch_keys(2000, class_weights(targets, 2)[targets], 32, 0, 0, 1)
    drawn = [targets[index].item() for batch in keys for index, _ in batch]
    assert sum(drawn) / len(drawn) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"batchsize": 8}, "Did you mean batch_size"),
        ({"epochs": 0}, "epochs"),
        ({"head": "tree"}, "head"),
        ({"model": "resnet-18"}, "Nearest: resnet18"),
        ({"size": 100}, "multiple of 14, such as 98 or 112"),
    ],
)
def test_a_bad_setting_is_named(overrides, message):
    with pytest.raises(InputError, match=message):
        built("field", **overrides)
