"""Tiny classifiers of each library, imported and held to that library's own answers."""

import argparse
import json
import re
import shutil
from functools import partial
from importlib import import_module
from itertools import product
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import timm
import torch
from commands import TINY
from commands import leafedge as cli
from PIL import Image
from torch import nn
from torchvision import models

import leafedge
from leafedge.data.drawn import draw_leaf
from leafedge.exporting.trace import trace_run
from leafedge.formats.run import read_run
from leafedge.runtime.backends import open_engine
from leafedge.runtime.tasks import predictor_for
from leafedge.training.importing.inputs import observe
from leafedge.training.trained import load_trained, trained_engine

pytestmark = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")

LABELS = ("tomato/healthy", "bean/rust", "tomato/leaf_mold", "bean/healthy")  # not sorted
SHAPES = [(97, 70), (64, 90), (81, 81), (120, 77), (75, 66), (70, 101)]
PICTURES = [draw_leaf(LABELS[n % 4], "field", n).resize(size) for n, size in enumerate(SHAPES)]
MEAN, STD = (0.4, 0.5, 0.3), (0.2, 0.3, 0.25)
FLAGS = ["--mean=0.4,0.5,0.3", "--std=0.2,0.3,0.25"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("classes.txt").write_text("\n".join(LABELS))
    torch.manual_seed(0)


@torch.no_grad()
def settle_batch_norms(model, pixels):
    torch.optim.swa_utils.update_bn([pixels], model)
    model.eval()


@torch.no_grad()
def tell_pictures_apart(logits_of, *last_layers):
    """Random weights answer every picture alike, which would hide a wrong input."""
    logits = logits_of()
    for layer in last_layers:
        layer.bias.sub_(logits.mean(0)).div_(logits.std(0))
        layer.weight.div_(logits.std(0)[:, None])
    return logits_of().softmax(1).numpy()


def check_export(model, expected, *flags):
    """The traced FP32 file gives the library's probabilities. Returns the run and what was told."""
    told = cli("import", model, *flags, "--out=run").stderr
    trace_run(Path("run"), Path("traced.onnx"), False)
    run = read_run(Path("run"))
    predictor = predictor_for(open_engine("onnx", Path("traced.onnx"), "fp32"), run.model)
    answers = [predictor.predict(picture) for picture in PICTURES]
    assert run.model.labels == LABELS[: expected.shape[1]] and np.ptp(expected, axis=0).min() > 0.1
    found = np.array([list(answer.probabilities.values()) for answer in answers])
    assert found == pytest.approx(expected, abs=0.01)
    return run, told, answers


def timm_model(**config):
    overlay = {"input_size": (3, 48, 48), "mean": MEAN, "std": STD, "crop_pct": 0.9} | config
    model = timm.create_model("test_resnet", num_classes=4, pretrained_cfg_overlay=overlay).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    pixels = torch.stack([transform(picture) for picture in PICTURES])
    settle_batch_norms(model, pixels)
    return model, tell_pictures_apart(partial(model, pixels), model.fc)


@pytest.mark.parametrize("crop_mode", ["center", "squash"])
def test_a_timm_folder_describes_itself_and_without_photos_is_never_ok(crop_mode):
    model, expected = timm_model(crop_mode=crop_mode)
    timm.models._hub.save_for_hf(model, "model", {"label_names": LABELS}, safe_serialization=True)
    run, told, answers = check_export("model", expected)
    assert "no answer will be `ok`" in told and "features" in run.model.outputs
    assert all(each.status != "ok" for each in answers)
    assert any("import it again with --data" in each.reason for each in answers)


def test_a_checkpoint_of_timms_training_script_brings_its_settings():
    model, expected = timm_model(interpolation="bilinear")
    flags = {"model": "test_resnet", "img_size": 48, "mean": MEAN, "std": STD, "crop_pct": 0.9}
    saved = {"state_dict": timm.create_model("test_resnet", num_classes=4).state_dict()}
    saved["state_dict_ema"] = {f"module.{key}": v for key, v in model.state_dict().items()}
    torch.save(saved | {"args": argparse.Namespace(**flags, interpolation="bilinear")}, "a.pth.tar")
    check_export("a.pth.tar", expected, "--classes=classes.txt")


def test_bare_weights_get_no_defaults():
    model, expected = timm_model(interpolation="bicubic")
    torch.save(model.state_dict(), "a.pt")
    flags = []
    for needed in (["--model=test_resnet"], ["--size=48"], FLAGS, ["--classes=classes.txt"]):
        told = cli("import", "a.pt", *flags, "--out=run", exit_code=2).stderr.splitlines()[-1]
        assert needed[0].partition("=")[0] in told and not Path("run").exists()
        flags += needed
    check_export("a.pt", expected, *flags, "--resize=53", "--interpolation=bicubic")
    assert (
        "resnet18"
        in cli("import", "a.pt", *flags, "--model=resnet18", "--out=b", exit_code=2).stderr
    )


@pytest.mark.parametrize(
    ("name", "flags", "whole_head"),
    [("mobilenet_v3_small", [], False), ("mobilenet_v2", ["--model=mobilenetv2_100"], True)],
)
def test_torchvisions_weights_are_recognised(name, flags, whole_head):
    model, last = models.get_model(name), nn.Linear(1280 if whole_head else 1024, 4)
    model.classifier = last if whole_head else nn.Sequential(*model.classifier[:-1], last)
    stretched = [each.resize((64, 64), Image.Resampling.BILINEAR) for each in PICTURES]
    settle_batch_norms(model, pixels := normalised(torch.tensor(np.array(stretched))))
    expected = tell_pictures_apart(partial(model, pixels), last)
    torch.save({"state_dict": nn.DataParallel(model).state_dict(), "classes": LABELS}, "a.pth")
    flags = [*flags, *FLAGS, "--size=64", "--resize=stretch"]
    assert f"torchvision's {name}" in check_export("a.pth", expected, *flags)[1]
    model.classifier = nn.Sequential(nn.Linear(1280, 9), nn.ReLU(), nn.Linear(9, 4))
    torch.save(model.state_dict(), "a.pth")
    assert "as ONNX" in cli("import", "a.pth", *flags, "--out=b", exit_code=2).stderr


def huggingface_model(kind):
    import transformers as hf

    tokens = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    tokens |= {"intermediate_size": 16, "image_size": 32, "patch_size": 8, "initializer_range": 0.2}
    names, statistics = (
        {"id2label": dict(enumerate(LABELS))},
        {"image_mean": MEAN, "image_std": STD},
    )
    if kind == "resnet":
        config = hf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], **names)
        model = hf.ResNetForImageClassification(config)
        processor = hf.ConvNextImageProcessor(size={"shortest_edge": 48}, **statistics)
    elif kind == "vit":
        model = hf.ViTForImageClassification(hf.ViTConfig(**tokens, **names))
        processor = hf.ViTImageProcessor(size=32, **statistics)
    else:
        model = hf.DeiTForImageClassificationWithTeacher(hf.DeiTConfig(**tokens, **names))
        processor = hf.DeiTImageProcessor(size=37, crop_size=32, **statistics)
    pixels = processor(PICTURES, return_tensors="pt")["pixel_values"]
    heads = [m for n, m in model.named_modules() if "classifier" in n and isinstance(m, nn.Linear)]
    expected = tell_pictures_apart(lambda: model.eval()(pixels).logits, *heads)
    model.save_pretrained("model")
    processor.save_pretrained("model")
    return model, expected


@pytest.mark.parametrize("kind", ["resnet", "vit", "deit"])
def test_a_hugging_face_folder_describes_itself(kind):
    run, _, _ = check_export("model", huggingface_model(kind)[1])
    assert ("features" in run.model.outputs) == (kind != "deit")  # which has two last layers


@pytest.mark.parametrize("side", [224, 96])
def test_the_crop_is_rounded_as_its_library_does_for_any_shape(side):
    from transformers import ConvNextImageProcessor

    processor = ConvNextImageProcessor(size={"shortest_edge": side}, do_normalize=False)

    def transform(picture):
        return processor(picture, return_tensors="pt")["pixel_values"][0]

    resizing, rng = observe(transform).resizing, np.random.default_rng(0)
    for size in rng.integers(200, 400, (12, 2)):
        noise = Image.fromarray(rng.integers(0, 256, (*size, 3), np.uint8))
        theirs = 255 * transform(noise).permute(1, 2, 0).numpy()
        assert np.abs(resizing.load(noise) - theirs).mean() < 1


def test_a_hugging_face_backbone_is_not_given_a_random_head():
    huggingface_model("vit")[0].vit.save_pretrained("model")
    assert "not a trained" in cli("import", "model", "--out=run", exit_code=2).stderr


def ultralytics_model():
    from leafedge.training.detect.yolo import ultralytics

    layers = [[-1, 1, "Conv", [width, 3, 2]] for width in (8, 16)]
    layout = {"backbone": layers, "head": [[-1, 1, "Classify", ["nc"]]], "nc": 4}
    model = ultralytics.nn.tasks.ClassificationModel(layout, verbose=False)
    model.names = dict(enumerate(LABELS))
    model.transforms = import_module("ultralytics.data.augment").classify_transforms(32, MEAN, STD)
    pixels = torch.stack([model.transforms(picture) for picture in PICTURES])
    settle_batch_norms(model, pixels)
    tell_pictures_apart(lambda: model.eval()(pixels)[1], model.model[-1].linear)
    torch.save({"model": model, "train_args": {"imgsz": 32, "task": "classify"}}, "best.pt")
    answers = ultralytics.YOLO("best.pt")(PICTURES, verbose=False)
    return np.array([answer.probs.data.numpy() for answer in answers])


def test_an_ultralytics_classifier_describes_itself():
    run, _, _ = check_export("best.pt", ultralytics_model())
    assert "AGPL" in " ".join(run.origin.licences.values())


class Wrapped(nn.Module):
    def __init__(self, before, after, outputs):
        super().__init__()
        self.before, self.after = before, after
        layers = [nn.Conv2d(3, 8, 3, 2), nn.ReLU(), nn.Conv2d(8, 8, 3, 2), nn.ReLU()]
        self.layers = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.last = nn.Linear(8, outputs)

    def logits(self, pixels):
        return self.last(self.layers(self.before(pixels)))

    def forward(self, pixels):
        return self.after(self.logits(pixels))


def onnx_model(prepare, before=None, after=None, outputs=4, opset=17, **metadata):
    """It takes 40x32 pixels, stretched, as `prepare` makes them of an NHWC array of bytes."""
    stretched = [each.resize((40, 32), Image.Resampling.BILINEAR) for each in PICTURES]
    pixels = prepare(torch.tensor(np.array(stretched)))
    model = Wrapped(before or nn.Identity(), after or nn.Identity(), outputs).eval()
    tell_pictures_apart(partial(model.logits, pixels), model.last)
    options = {"input_names": ["x"], "dynamic_axes": {"x": [0]}, "opset_version": opset}
    torch.onnx.export(model, (pixels,), "a.onnx", dynamo=False, **options)
    onnx.helper.set_model_props(graph := onnx.load("a.onnx"), metadata)
    onnx.save(graph, "a.onnx")
    return onnxruntime.InferenceSession("a.onnx").run(None, {"x": pixels.numpy()})[0]


def normalised(pixels):
    return ((pixels / 255 - torch.tensor(MEAN)) / torch.tensor(STD)).permute(0, 3, 1, 2)


def from_nhwc(pixels):
    return pixels.float().permute(0, 3, 1, 2) / 255


def softmax(logits):
    return torch.as_tensor(logits).softmax(1).numpy()


@pytest.mark.parametrize("opset", [11, 20])
def test_onnx_logits_in_nchw(opset):
    expected = softmax(onnx_model(normalised, opset=opset))
    told = cli("import", "a.onnx", "--classes=classes.txt", "--out=run", exit_code=2).stderr
    assert "--mean, --std" in told and "--size" not in told
    run, told, _ = check_export("a.onnx", expected, "--classes=classes.txt", *FLAGS)
    assert run.model.outputs["features"] == (1, 8) and "assumes --resize stretch" in told
    assert [each.version for each in onnx.load("traced.onnx").opset_import] == [17]


@pytest.mark.parametrize("dtype", [torch.float32, torch.uint8])
def test_onnx_probabilities_in_nhwc(dtype):
    expected = onnx_model(lambda pixels: pixels.to(dtype), from_nhwc, nn.Softmax(1))
    flags = ["--mean=0", "--std=1/255"] if dtype == torch.float32 else []
    check_export("a.onnx", expected, "--classes=classes.txt", *flags)


def test_onnx_metadata_gives_the_classes_and_the_input():
    metadata = {"names": repr(dict(enumerate(LABELS))), "Image.BitmapPixelFormat": "Bgr8"}
    metadata |= {"mean": json.dumps(MEAN), "std": json.dumps(STD)}
    logits = onnx_model(lambda pixels: normalised(pixels.flip(3)), **metadata)
    check_export("a.onnx", softmax(logits))


def test_a_zipmap_gives_the_scores_and_the_class_names():
    expected = onnx_model(normalised, after=nn.Softmax(1))
    model = onnx.load("a.onnx")
    scores = model.graph.output.pop().name
    pairing = {"domain": "ai.onnx.ml", "classlabels_strings": LABELS}
    model.graph.node.append(onnx.helper.make_node("ArgMax", [scores], ["label"], axis=1))
    model.graph.node.append(onnx.helper.make_node("ZipMap", [scores], ["loss"], **pairing))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in ("label", "loss"))
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 1))
    onnx.save(model, "a.onnx")
    check_export("a.onnx", expected, *FLAGS)


def test_one_sigmoid_is_two_classes_and_several_are_refused():
    Path("two.txt").write_text("\n".join(LABELS[:2]))
    second = onnx_model(normalised, after=nn.Sigmoid(), outputs=1)
    check_export("a.onnx", np.hstack([1 - second, second]), "--classes=two.txt", *FLAGS)
    onnx_model(normalised, after=nn.Sigmoid())
    assert "sigmoid" in cli("import", "a.onnx", *FLAGS, "--out=b", exit_code=2).stderr


def test_a_target_that_onnx_cannot_reach_is_refused_by_name():
    onnx_model(normalised)
    cli("import", "a.onnx", "--classes=classes.txt", *FLAGS, "--out=run")
    for target in ("android", "rpi"):
        told = cli("export", "run", "--target", target, exit_code=2).stderr
        assert f"tflite for {target}" in told and ("--format onnx" in told) == (target == "rpi")


class RunsCode:
    def __reduce__(self):
        return open, ("ran", "w")


def test_a_pickle_runs_only_when_it_is_trusted():
    torch.save(
        {"model": timm_model()[0].state_dict(), "arch": "test_resnet", "x": RunsCode()}, "a.pt"
    )
    command = ["import", "a.pt", "--classes=classes.txt", "--size=48", *FLAGS, "--out=run"]
    assert "--trust-checkpoint" in cli(*command, exit_code=2).stderr and not Path("ran").exists()
    cli(*command, "--trust-checkpoint")
    Path("ran").unlink()
    load_trained(Path("run"))
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.onnx", "not a complete ONNX"),
        ("a.pt", "not a checkpoint"),
        ("a.keras", "model.export"),
        ("a b.tflite", "tf2onnx.convert --tflite 'a b.tflite'"),
        ("saved_model.pb", "--saved-model ."),
        ("a.engine", "that it was made from"),
    ],
)
def test_a_file_that_is_no_such_model_gets_one_message(name, message):
    Path(name).write_bytes(b"cut short")
    assert message in cli("import", name, "--out=run", exit_code=2).stderr


def test_a_download_is_unpacked_and_then_converted():
    Path("model").mkdir()
    Path("model/keras_model.h5").touch()
    shutil.make_archive("model", "zip", "model")
    told = cli("import", "model.zip", "--out=run", exit_code=2).stderr
    assert "holds keras_model.h5. Unpack it" in told
    assert "--keras model/keras_model.h5" in cli("import", "model", "--out=run", exit_code=2).stderr


@pytest.fixture(scope="module")
def learned(drawn, tiny_run, made_once):
    """A timm folder that tells drawn leaves apart: the tiny run's backbone, and a new head."""

    def save(folder):
        from sklearn.linear_model import LogisticRegression

        overlay = {"input_size": (3, 64, 64), "crop_pct": 1.0}
        model = timm.create_model(
            "test_resnet", num_classes=0, pretrained_cfg_overlay=overlay
        ).eval()
        model.load_state_dict(load_trained(tiny_run)[1].encoder.backbone.state_dict())
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        names = sorted(f"{path.parent.name}/{path.name}" for path in Path(drawn[0]).glob("*/*/"))
        leaves = [(name, seed) for name in names for seed in range(5000, 5020)]
        pixels = torch.stack([transform(draw_leaf(name, "lab", seed)) for name, seed in leaves])
        with torch.no_grad():
            features = model.forward_head(model.forward_features(pixels), pre_logits=True)
            centre, scale = features.mean(0), features.std(0) + 1e-3
            fit = LogisticRegression().fit((features - centre) / scale, [n for n, _ in leaves])
            model.reset_classifier(len(names))
            model.fc.weight[:] = torch.tensor(fit.coef_) / scale
            model.fc.bias[:] = torch.tensor(fit.intercept_) - model.fc.weight @ centre
        config = {"label_names": names, "num_classes": len(names)}
        timm.models._hub.save_for_hf(model, folder, config, safe_serialization=True)

    return made_once("foreign/timm", save)


def test_photos_calibrate_ok_and_leave_the_probabilities_alone(learned, drawn):
    told = cli("import", learned, "--data", drawn[0], "--out=run").stderr
    photos = len([each for each in Path(drawn[0]).rglob("*.*") if each.parent != Path(drawn[0])])
    assert int(re.search(r"calibrating on (\d+)", told)[1]) > 0.75 * photos  # none has a split
    assert "far better" not in told and "chance" not in told
    assert all(each.ok_share > 0.5 for each in read_run(Path("run")).validation.values())
    cli("import", learned, "--out=plain")
    calibrated, plain = (
        predictor_for(trained_engine(model), run.model)
        for run, model in map(load_trained, (Path("run"), Path("plain")))
    )
    leaves = [draw_leaf("bean/rust", "lab", seed) for seed in range(900, 910)]
    answers = [calibrated.predict(leaf) for leaf in leaves]
    assert sum((each.status, each.label) == ("ok", "bean/rust") for each in answers) >= 6
    assert answers[0].probabilities == pytest.approx(
        plain.predict(leaves[0]).probabilities, abs=1e-3
    )
    noise = np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8)
    assert calibrated.predict(noise).reason_code == "unfamiliar"


def test_a_few_photos_without_splits_leave_new_ones_familiar(learned):
    labels = json.loads((learned / "config.json").read_text())["label_names"]
    for label, seed in product(labels, range(6)):
        (folder := Path("few", label)).mkdir(parents=True, exist_ok=True)
        draw_leaf(label, "lab", 100 * labels.index(label) + seed).save(folder / f"{seed}x.png")
    cli("import", learned, "--data=few", "--out=run")
    run, model = load_trained(Path("run"))
    predictor = predictor_for(trained_engine(model), run.model)
    leaves = [draw_leaf(label, "lab", seed) for label, seed in product(labels, range(900, 910))]
    assert np.mean([predictor.predict(leaf).seen[0].is_familiar for leaf in leaves]) > 0.85


def test_photos_show_a_wrong_class_order(learned, drawn):
    names = json.loads((learned / "config.json").read_text())["label_names"]
    Path("classes.txt").write_text("\n".join(names[1:] + names[:1]))
    told = cli("import", learned, "--data", drawn[0], "--classes=classes.txt", "--out=run").stderr
    assert "near chance" in told and f"): {', '.join(names)}. If the model" in told
    assert read_run(Path("run")).validation["lab"].ok_share == 0


def test_photos_show_swapped_channels(learned, drawn):
    told = cli("import", learned, "--data", drawn[0], "--bgr", "--out=run").stderr
    assert "RGB pixels score far better" in told


def test_an_imported_run_teaches_the_classes_that_have_photos(learned, drawn):
    teacher = leafedge.import_model(learned, out="teacher")
    shutil.copytree(Path(drawn[0]) / "bean", "photos/bean")
    cli("distill", teacher, "photos", *TINY, "--epochs=1", "--out=student")
    beans = tuple(label for label in teacher.labels if label.startswith("bean/"))
    assert read_run(Path("student")).model.labels == beans != teacher.labels


@pytest.mark.full
@pytest.mark.parametrize(
    ("source", "target"),
    [("timm", "android"), ("timm", "cpu"), ("onnx", "cpu"), ("onnx", "intel"), ("onnx", "jetson")],
)
def test_an_imported_run_goes_on_to_a_report(learned, drawn, source, target):
    model = shutil.copytree(learned, Path("model"))
    if source == "onnx":  # described by the config.json beside it
        network = timm.create_model(f"local-dir:{model}", pretrained=True).eval()
        model /= "model.onnx"
        torch.onnx.export(network, (torch.zeros(1, 3, 64, 64),), model, dynamo=False)
    run = leafedge.import_model(model, data=drawn[0], out="run")
    shutil.rmtree("model")
    bundle = leafedge.export(run, target=target, keep_all=True)
    assert any(variant.endswith("fp32") for variant in bundle.gate)
    if target != "jetson":
        results = leafedge.bench(bundle, quick=True)
        assert all(each.metrics["lab"]["accuracy"] > 0.7 for each in results.variants)
        assert "imported" in Path(leafedge.report(results)).read_text()


@pytest.mark.full
@pytest.mark.parametrize("source", ["resnet", "vit", "ultralytics"])
def test_other_libraries_models_become_tflite(source):
    is_yolo = source == "ultralytics"
    expected = ultralytics_model() if is_yolo else huggingface_model(source)[1]
    run = "best.pt" if is_yolo else leafedge.import_model("model", out="run")
    predictor = leafedge.load(leafedge.export(run, target="rpi", precision="fp32"))
    found = [list(predictor.predict(picture).probabilities.values()) for picture in PICTURES]
    assert np.array(found) == pytest.approx(expected, abs=0.01)
