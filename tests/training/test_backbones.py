import re

import pytest
import timm
import torch
import transformers
from safetensors.torch import save_file

from leafedge._support.errors import InputError
from leafedge.runtime.pretrained import BACKBONES, DINOV2_S
from leafedge.training.classify import backbones
from leafedge.training.classify.backbones import create_backbone
from leafedge.training.classify.model import build_classifier
from leafedge.training.classify.recipes import RECIPES
from leafedge.training.runs import load_run


@pytest.mark.parametrize("name", ["test_resnet", "test_vit"])
@pytest.mark.parametrize("save", [save_file, torch.save])
def test_local_weights_are_loaded(tmp_path, name, save):
    source = timm.create_model(name).eval()
    save(source.state_dict(), tmp_path / "weights")
    pixels = torch.rand(1, 3, 160, 160)
    loaded = create_backbone(name, 160, str(tmp_path / "weights"), {}).eval()
    expected = source.forward_head(source.forward_features(pixels), pre_logits=True)
    torch.testing.assert_close(loaded(pixels), expected)


def test_wrong_or_partial_weights_are_never_a_silent_random_start(tmp_path):
    state = timm.create_model("test_resnet").state_dict()
    save_file({key: v for key, v in state.items() if "layer3" not in key}, tmp_path / "partial")
    save_file(timm.create_model("test_vit").state_dict(), tmp_path / "other")
    torch.save(torch.nn.Linear(1, 1), tmp_path / "pickled")
    for name in ("partial", "other", "pickled", "absent"):
        with pytest.raises(InputError, match=name):
            create_backbone("test_resnet", 64, str(tmp_path / name), {})


def test_weights_that_cannot_be_downloaded_are_an_error(monkeypatch):
    def offline(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr(backbones, "weights_file", offline)
    with pytest.raises(InputError, match=r"no network.*--weights FILE"):
        create_backbone(DINOV2_S.timm_name, 224, "pretrained", {})


@pytest.mark.parametrize("backbone", BACKBONES, ids=lambda each: each.short_name)
def test_a_short_name_is_a_timm_model_at_a_pinned_revision(backbone):
    recipe = RECIPES["field"].with_overrides({"model": backbone.short_name})
    assert timm.is_model(recipe.model)
    assert re.fullmatch("[0-9a-f]{40}", backbone.revision)


@pytest.mark.parametrize(
    ("recipe", "settings", "size"),
    [
        ("field", {"model": "siglip2-l"}, 256),
        ("field", {"model": "siglip2-l", "size": 128}, 128),
        ("field", {"model": "dinov2-b"}, 224),
        ("finetune", {"model": "efficientnet_b3"}, 288),
        ("grape", {"model": "mobilevit_xxs"}, 224),
    ],
)
def test_a_backbone_brings_its_input_size_unless_a_paper_or_the_user_sets_one(
    recipe, settings, size
):
    assert RECIPES[recipe].with_overrides(settings).size == size


def tiny_transformers_model(kind):
    """The makers' own implementation, with settings for timm's model of the same shape."""
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 112}
    args = {"embed_dim": 32, "depth": 2, "num_heads": 2}
    if kind == "dinov2-s":
        return transformers.Dinov2Model(transformers.Dinov2Config(**shape)), args
    text = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 9}
    config = transformers.SiglipConfig(
        text_config=text, vision_config=shape | {"intermediate_size": 128}
    )
    return transformers.SiglipModel(config), args | {"act_layer": "gelu_tanh"}


@pytest.mark.parametrize("kind", ["dinov2-s", "siglip-b"])
def test_published_weights_give_the_features_of_their_own_library(tmp_path, kind):
    source, args = tiny_transformers_model(kind)
    for parameter in source.eval().parameters():
        torch.nn.init.normal_(parameter, std=0.3)  # so that no two layers can be swapped unseen
    source.save_pretrained(tmp_path)
    settings = {"model": kind, "size": 112, "model_args": args, "taps": ["class:-1"]}
    recipe = RECIPES["field"].with_overrides(
        settings | {"weights": str(tmp_path / "model.safetensors")}
    )
    encoder = build_classifier(recipe, ["a/a", "a/b"], 0)[0].encoder
    image = torch.randint(256, (1, 112, 112, 3), dtype=torch.uint8)
    expected = getattr(source, "vision_model", source)(encoder.normalise(image)).pooler_output
    torch.testing.assert_close(encoder(image), expected, atol=1e-4, rtol=1e-4)


def test_a_run_as_weights_brings_its_backbone(tiny_run):
    run, trained = load_run(tiny_run)
    recipe = RECIPES["field"].with_overrides({"weights": str(tiny_run)})
    encoder = build_classifier(recipe, ["a/a", "a/b"], 0)[0].encoder
    image = torch.randint(256, (1, 64, 64, 3), dtype=torch.uint8)
    torch.testing.assert_close(encoder(image), trained.encoder(image))
    assert recipe.size == run.model.preprocessing.width
    other = RECIPES["field"].with_overrides({"weights": str(tiny_run), "model": "test_vit"})
    with pytest.raises(InputError, match="holds a test_resnet, not a test_vit"):
        build_classifier(other, ["a/a", "a/b"], 0)
