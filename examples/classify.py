"""The finished modules at work together: train two classifiers on a folder of images.

    python examples/classify.py FOLDER [--answers exercises]

FOLDER holds `train/<class>/` and `test/<class>/`, with images that are all of one size.
"""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

import numpy as np
import torch
import typer
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # the statistics that the weights expect
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Answers:
    """The modules in a folder, as attributes. `import datasets` could find another package."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __getattr__(self, name: str) -> ModuleType:
        spec = importlib.util.spec_from_file_location(f"my_{name}", self._folder / f"{name}.py")
        assert spec and spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        setattr(self, name, module)
        return module


def main(
    folder: Path,
    answers: Annotated[Path, typer.Option(help="Whose code to use.")] = Path("solutions"),
    epochs: Annotated[int, typer.Option(help="For the small network.")] = 15,
    resnet_epochs: Annotated[int, typer.Option(help="0 skips the ResNet.")] = 3,
    weights: Annotated[str, typer.Option(help="On huggingface.co.")] = "timm/resnet18.a1_in1k",
) -> None:
    torch.manual_seed(0)
    my = Answers(answers)
    plain = my.datasets.ImageFolder(folder / "train", read_image, my.transforms.ToTensor())
    statistics = my.transforms.channel_statistics(plain[i][0] for i in range(len(plain)))
    classes, size = len(plain.classes), plain[0][0].shape[1:]

    print("A small network, from your own layers")
    model = small_network(my.layers, classes).to(DEVICE)
    augment = [my.transforms.RandomCrop(size, padding=3), my.transforms.RandomHorizontalFlip()]
    train(my, model, loaders(my, folder, statistics, augment), epochs, lr=5e-3)
    if not resnet_epochs:
        return

    pretrained = my.models.ResNet18()
    pretrained.load_state_dict(load_file(hf_hub_download(weights, "model.safetensors")))
    resnet = my.models.replace_head(pretrained, classes)
    model = nn.Sequential(nn.Upsample(96, mode="bilinear"), resnet).to(DEVICE)
    data = loaders(my, folder, IMAGENET, augment[1:])
    print("Your ResNet-18 with real weights: the new head alone")
    train(my, model, data, 1, lr=1e-2)
    print("Then all of it")
    train(my, model.requires_grad_(), data, resnet_epochs, lr=5e-4)


def read_image(path: str) -> np.ndarray[Any, Any]:
    with Image.open(path) as image:
        return np.array(image.convert("RGB"))


def small_network(layers: ModuleType, classes: int) -> nn.Module:
    def block(inputs: int, outputs: int) -> list[nn.Module]:
        return [layers.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), layers.MaxPool2d(2)]

    return nn.Sequential(
        *block(3, 16),
        *block(16, 32),
        *block(32, 64),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        layers.BatchNorm1d(256),
        layers.Dropout(0.1),
        layers.Linear(256, classes),
    )


def loaders(my: Answers, folder: Path, statistics: Any, augment: list[Any]) -> dict[str, Any]:
    prepare = [my.transforms.ToTensor(), my.transforms.Normalize(*statistics)]
    made = {}
    for part, steps in {"train": prepare + augment, "test": prepare}.items():
        images = my.datasets.ImageFolder(folder / part, read_image, my.transforms.Compose(steps))
        training = part == "train"
        made[part] = my.loaders.DataLoader(
            images,
            min(50, len(images)),
            shuffle=training,
            drop_last=training,
            collate_fn=my.loaders.default_collate,
        )
    return made


def train(my: Answers, model: nn.Module, data: dict[str, Any], epochs: int, lr: float) -> None:
    optimizer = my.optimizers.AdamW([p for p in model.parameters() if p.requires_grad], lr=lr)
    schedule = my.schedules.CosineAnnealingLR(optimizer, epochs)
    for epoch in range(1, epochs + 1):
        loss_fn = my.layers.cross_entropy
        loss = my.training.train_epoch(model, data["train"], loss_fn, optimizer, DEVICE)
        schedule.step()
        scores = my.training.evaluate(model, data["test"], {"accuracy": accuracy}, DEVICE)
        print(f"  epoch {epoch:2}   loss {loss:.3f}   test accuracy {scores['accuracy']:.1%}")


def accuracy(logits: Tensor, labels: Tensor) -> Tensor:
    return (logits.argmax(1) == labels).float().mean()


if __name__ == "__main__":
    typer.run(main)
