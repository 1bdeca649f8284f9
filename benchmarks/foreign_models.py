"""Small models trained with other libraries alone, and those libraries' own answers.

Each function takes a dataset and a path that does not exist yet, and writes its model there.
"""

import shutil

import numpy as np
import onnxruntime
import timm
import torch
import transformers
import yaml
from PIL import Image
from torchvision import datasets, transforms

from leafedge.training.detect.yolo import ultralytics

SIZE, STEPS, BATCH = 128, 80, 16
QUIET = {"plots": False, "workers": 0, "amp": False, "val": False, "exist_ok": True}


def fine_tune(logits_of, parameters, data, transform):
    torch.manual_seed(0)
    photos = datasets.ImageFolder(data / "train", transform)
    order = torch.utils.data.RandomSampler(photos, num_samples=STEPS * BATCH)
    optimiser = torch.optim.AdamW(parameters)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, STEPS)
    for pixels, labels in torch.utils.data.DataLoader(photos, BATCH, sampler=order):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits_of(pixels), labels).backward()
        optimiser.step()
        schedule.step()
    return photos.classes


def timm_transform(model):
    return timm.data.create_transform(**timm.data.resolve_model_data_config(model))


def train_timm(data, out):
    model = timm.create_model(
        "hf-hub:timm/mobilenetv3_large_100.ra_in1k",
        pretrained=True,
        num_classes=3,
        pretrained_cfg_overlay={"input_size": (3, SIZE, SIZE)},
    )
    names = fine_tune(model.train(), model.parameters(), data, timm_transform(model))
    timm.models._hub.save_for_hf(model, out, {"label_names": names}, safe_serialization=True)


@torch.no_grad()
def timm_answers(path, photos):
    model = timm.create_model(f"local-dir:{path}", pretrained=True).eval()
    transform = timm_transform(model)
    return model(torch.stack([transform(Image.open(each)) for each in photos])).softmax(1).numpy()


def train_huggingface(data, out):
    """Only the last block learns, to keep it short."""
    name, names = "microsoft/resnet-50", datasets.ImageFolder(data / "train").classes
    processor = transformers.AutoImageProcessor.from_pretrained(name, size={"shortest_edge": 96})
    model = transformers.AutoModelForImageClassification.from_pretrained(
        name, id2label=dict(enumerate(names)), ignore_mismatched_sizes=True
    ).requires_grad_(False)
    learning = torch.nn.ModuleList([model.resnet.encoder.stages[-1].layers[-1], model.classifier])
    fine_tune(
        lambda pixels: model(pixels).logits,
        learning.requires_grad_().parameters(),
        data,
        lambda image: processor(image, return_tensors="pt")["pixel_values"][0],
    )
    model.save_pretrained(out)
    processor.save_pretrained(out)


def huggingface_answers(path, photos):
    pipeline = transformers.pipeline("image-classification", str(path))
    answers = pipeline([str(each) for each in photos], top_k=3)
    scores = [{each["label"]: each["score"] for each in answer} for answer in answers]
    names = [pipeline.model.config.id2label[index] for index in range(3)]
    return np.array([[each[name] for name in names] for each in scores])


def train_ultralytics(data, out):
    copy = shutil.copytree(data, out.with_name("ultralytics-data"), copy_function=shutil.copyfile)
    model = ultralytics.YOLO("yolo11n-cls.yaml")
    settings = {"imgsz": 64, "epochs": 6, "nbs": 16, "warmup_epochs": 0, "auto_augment": None}
    model.train(data=copy, project=out.parent.resolve(), name="classify", **settings, **QUIET)
    shutil.copyfile(model.trainer.last, out)


def ultralytics_answers(path, photos):
    model = ultralytics.YOLO(path)
    return np.array([model(each, verbose=False)[0].probs.data.numpy() for each in photos])


class LikeKeras(torch.nn.Module):
    """It takes NHWC pixels from 0 to 255, and gives probabilities."""

    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, pixels):
        return self.network(pixels.permute(0, 3, 1, 2) / 127.5 - 1).softmax(1)


def stretched(image):
    return np.asarray(image.resize((SIZE, SIZE), Image.Resampling.BILINEAR), np.float32)


def train_onnx(data, out):
    network = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True, num_classes=3)
    learning = torch.nn.ModuleList([network.requires_grad_(False).layer4[-1], network.fc])
    model = LikeKeras(network.eval())
    transform = transforms.Compose([stretched, torch.tensor])
    fine_tune(lambda x: model(x).log(), learning.requires_grad_().parameters(), data, transform)
    torch.onnx.export(model.eval(), (torch.zeros(1, SIZE, SIZE, 3),), out, dynamo=False)


def onnx_answers(path, photos):
    session = onnxruntime.InferenceSession(path)
    feeds = ({session.get_inputs()[0].name: stretched(Image.open(each))[None]} for each in photos)
    return np.concatenate([session.run(None, feed)[0] for feed in feeds])


def train_detector(data, out):
    """A YOLO of eight layers, which finds some leaves after a minute or two."""
    copy = shutil.copytree(data, out.with_name("boxes"), copy_function=shutil.copyfile)
    steps = [(16, 2), (32, 2), (48, 2), (64, 2), (64, 1), (64, 1)]
    layers = [[-1, 1, "Conv", [width, 3, stride]] for width, stride in steps]
    layers.append([-1, 1, "SPPF", [64, 3]])
    layout = {"backbone": layers, "head": [[[6], 1, "Detect", ["nc"]]], "nc": 2}
    out.with_suffix(".yaml").write_text(yaml.safe_dump(layout))
    model = ultralytics.YOLO(out.with_suffix(".yaml"), task="detect")
    settings = {"imgsz": SIZE, "epochs": 16, "nbs": 16, "mosaic": 0, "scale": 0.2, "cache": "ram"}
    settings |= {"optimizer": "AdamW", "lr0": 0.004, "warmup_epochs": 0}
    model.train(data=copy / "data.yaml", project=out.parent.resolve(), **settings, **QUIET)
    shutil.copyfile(model.trainer.last, out)


def detector_map50(path, split):
    """`rect=False` keeps the square input that an export has."""
    data, project = path.with_name("boxes") / "data.yaml", path.parent.resolve()
    settings = {"imgsz": SIZE, "rect": False, "plots": False, "workers": 0, "exist_ok": True}
    return ultralytics.YOLO(path).val(data=data, split=split, project=project, **settings).box.map50
