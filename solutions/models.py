"""# Models

A model is a subclass of `nn.Module`. `__init__` says what it owns, and `forward` what it computes.

    class Gain(nn.Module):
        def __init__(self):
            super().__init__()                       # always first
            self.gain = nn.Parameter(torch.ones(2))  # a tensor to learn
            self.shift = nn.Buffer(torch.ones(2))    # a tensor to keep, but not to learn
            self.inner = nn.Linear(3, 2)             # a module inside a module

        def forward(self, x):
            return self.gain * self.inner(x) + self.shift

    model = Gain()
    model(torch.randn(5, 3)).shape  # (5, 2): call the model, not its forward
    list(model.state_dict())        # ['gain', 'shift', 'inner.weight', 'inner.bias']

## What a module knows about

Parameters, buffers and inner modules are *registered*, under the names of their attributes.
(`self.register_buffer("shift", tensor)` is another way to make a buffer.)
`model.parameters()` hands the parameters to an optimizer. `model.state_dict()` maps dotted names
to parameters and buffers. `model.to(device)` and `model.double()` convert both, in place.

All of these overlook a plain tensor, and layers in a plain list. Two containers register layers,
under the names 0, 1, 2 and so on. `nn.ModuleList([a, b])` only holds them, and
`nn.Sequential(a, b)` also calls them in turn.

## Layers

| Layer | Shapes | What it does |
|---|---|---|
| `nn.Linear(i, o)` | (..., i) to (..., o) | A matrix product, plus a bias. |
| `nn.ReLU()` | unchanged | Sets negative values to 0, as `torch.relu` does. |
| `nn.Flatten()` | (N, a, b, ...) to (N, a * b * ...) | Makes one row of each example. |
| `nn.Dropout(p)` | unchanged | Zeroes each value with chance p, and divides the rest by 1 - p. |
| `nn.Conv2d(i, o, k)` | (N, i, H, W) to (N, o, H', W') | Slides k x k filters over an image. |
| `nn.MaxPool2d(k)` | (N, C, H, W) to (N, C, H', W') | Keeps the largest of each k x k window. |
| `nn.BatchNorm2d(c)` | unchanged | Standardises each of c channels, then scales and shifts it. |

Windows also take a `stride` and a `padding`, and H' is `(H + 2 * padding - k) // stride + 1`.
A classifier ends in raw scores, called *logits*: `cross_entropy` applies the softmax itself.

## Two modes

`model.train()` and `model.eval()` set the flag `training` on a module and on all inside it. A new
module is in training mode, where dropout drops, and batch normalisation uses the statistics of the
batch and folds them into its buffers. In eval mode dropout does nothing, and batch normalisation
only reads its buffers. Modes have no effect on gradients: `requires_grad` decides those.

## Reusing weights

Save the `state_dict`, not the model. `torch.save(data, path)` writes it, `torch.load(path)` reads
it back onto the devices that it came from, and `model.load_state_dict(data)` copies it into any
model with the same names and shapes. That is how your ResNet can run weights that others trained.
To adapt such a model to new classes, freeze its *backbone* and train a new last layer, the *head*.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Self

import torch
from torch import nn

from grader import task


@task(
    points=1,
    forbid=["torch.nn.Linear", "torch.nn.functional.linear"],
    hints=[
        "A module learns only those tensors that are wrapped in nn.Parameter.",
        "Make each tensor on the device first, and wrap it last. A scalar has the shape ().",
        "A matrix of shape (N, F) times a vector of shape (F,) is a vector of shape (N,).",
    ],
)
class LinearRegression(nn.Module):
    """Predict one number for each example: the weighted sum of its features, plus a bias.

    The model has two float32 parameters, which start at zero on `device` (None means torch's
    default): `weight` of shape (features,), and `bias` of shape ().

    >>> LinearRegression(2).state_dict()["weight"]
    tensor([0., 0.])
    """

    def __init__(self, features: int, device: torch.device | str | None = None) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(features, device=device))
        self.bias = nn.Parameter(torch.zeros((), device=device))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Map (N, features) to (N,). `x` has the model's dtype and device, and must not change."""
        return x @ self.weight + self.bias


@task(
    points=2,
    hints=[
        "Assigning a layer to an attribute registers it. A plain tensor needs more than that.",
        "Look at buffers, and at the `device` and `dtype` arguments of nn.Linear.",
        "A buffer is the very tensor that you register, so clone it first.",
    ],
)
class StandardizedRegression(nn.Module):
    """A regression that carries the statistics of its training data: linear((x - mean) / std).

    `mean` and `std` have the shape (features,), share a float dtype and a device, and do not
    require grad. `std` is positive. The model holds, all with that dtype and on that device:

    - `linear`, an `nn.Linear` with one output and a bias;
    - `mean` and `std`, which are saved, loaded and moved with the model, but are not parameters.
      They are copies: loading a state_dict must not change the caller's tensors.

    >>> sorted(StandardizedRegression(torch.zeros(3), torch.ones(3)).state_dict())
    ['linear.bias', 'linear.weight', 'mean', 'std']
    """

    def __init__(self, mean: torch.Tensor, std: torch.Tensor) -> None:
        super().__init__()
        self.mean = nn.Buffer(mean.clone())
        self.std = nn.Buffer(std.clone())
        self.linear = nn.Linear(len(mean), 1, device=mean.device, dtype=mean.dtype)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Map (N, features) to (N, 1). `x` has the model's dtype and device; do not change it."""
        y: torch.Tensor = self.linear((x - self.mean) / self.std)
        return y


@task(
    points=1,
    hints=[
        "nn.Sequential takes layers as its arguments, and needs no forward method.",
        "How many values does one example hold once it is flat? torch.Size has a numel method.",
    ],
)
def sequential_classifier(shape: Sequence[int], hidden: int, num_classes: int) -> nn.Sequential:
    """Return a new `nn.Sequential` that maps a batch (N, *shape) to logits (N, num_classes).

    `shape` is that of one example, and has one or more axes. The four layers, named 0 to 3, are:
    flatten each example; a linear layer with `hidden` outputs; ReLU; a linear layer with
    `num_classes` outputs. Both linear layers have a bias. The model leaves its input as it is.

    >>> sequential_classifier((3, 32, 32), 50, 10)(torch.randn(4, 3, 32, 32)).shape
    torch.Size([4, 10])
    """
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(torch.Size(shape).numel(), hidden),
        nn.ReLU(),
        nn.Linear(hidden, num_classes),
    )


@task(
    points=2,
    hints=[
        "Each pair of neighbouring sizes makes one layer. Which container registers them?",
        "Make one nn.Dropout in __init__: as an attribute, it follows train() and eval().",
        "In forward, loop over all layers but the last, and apply the last one on its own.",
    ],
)
class MLP(nn.Module):
    """A multilayer perceptron of any depth.

    `sizes` holds two or more widths: the input's, any hidden ones, and the output's. `layers[i]`
    is an `nn.Linear` with a bias, from sizes[i] to sizes[i + 1]. Every layer but the last is
    followed by ReLU and then by dropout with the probability `dropout`, which acts in training
    mode only. The state_dict holds nothing but the layers.

    >>> list(MLP([4, 8, 3]).state_dict())
    ['layers.0.weight', 'layers.0.bias', 'layers.1.weight', 'layers.1.bias']
    """

    def __init__(self, sizes: Sequence[int], dropout: float = 0.0) -> None:
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(i, o) for i, o in pairwise(sizes)])
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Map (..., sizes[0]) to (..., sizes[-1]).

        `x` has the model's dtype and device, and must not change.
        """
        *hidden, last = self.layers
        for layer in hidden:
            x = self.dropout(torch.relu(layer(x)))
        y: torch.Tensor = last(x)
        return y


@task(
    points=1,
    hints=[
        "Parameters are not all that a model learns: think of batch normalisation.",
        "One method of the model returns the dict that you need. torch.save writes it.",
    ],
)
def save_weights(model: nn.Module, path: str | Path) -> None:
    """Write the model's weights to the file `path`, replacing it if it exists.

    With its default settings, `torch.load(path)` must return a dict that a model of the same
    architecture can load strictly: every parameter and every persistent buffer, under its dotted
    name and with its dtype. They may be saved on any device. The model keeps its weights, its
    device and its mode.

    >>> save_weights(nn.Linear(3, 2), "linear.pt")
    >>> list(torch.load("linear.pt"))
    ['weight', 'bias']
    """
    torch.save(model.state_dict(), path)


@task(
    points=2,
    hints=[
        "There are two steps: read the dict from the file, then copy it into the model.",
        "torch.load puts tensors back where they were saved, unless you give it a map_location.",
        "load_state_dict copies across devices and dtypes, and every machine has a cpu.",
    ],
)
def load_weights(model: nn.Module, path: str | Path) -> None:
    """Copy into `model` the state_dict that `torch.save` wrote to the file `path`.

    - The file may have been saved in another dtype, or on a GPU that this machine does not have.
    - The model keeps its device, its dtype and its mode. It also keeps its parameter objects, so
      an optimizer that was made earlier goes on working.
    - Raise RuntimeError if the file and the model differ in their names or shapes.
    - Unpickling arbitrary objects can run code. If the file holds any that torch does not trust
      by default, let torch's error through and leave the model as it is.

    >>> torch.save({"weight": torch.ones(1, 2)}, "ones.pt")
    >>> model = nn.Linear(2, 1, bias=False)
    >>> load_weights(model, "ones.pt")
    >>> model.weight.tolist()
    [[1.0, 1.0]]
    """
    model.load_state_dict(torch.load(path, map_location="cpu", weights_only=True))


@task(
    points=2,
    forbid=["torchvision"],
    hints=[
        "Which padding lets a 3 x 3 convolution keep the height and width?",
        "Keep the input under its own name until the end. The last ReLU comes after the sum.",
    ],
)
class ResidualBlock(nn.Module):
    """A block that learns a correction to its input, so that gradients have a short way back.

        x -> conv1 -> bn1 -> ReLU -> conv2 -> bn2 -> add x -> ReLU

    `conv1` and `conv2` are 3 x 3 convolutions without a bias, from `channels` to `channels`,
    padded with zeros so as to keep the height and width. `bn1` and `bn2` are `nn.BatchNorm2d`
    layers with default settings. The state_dict holds nothing but these four layers.

    >>> ResidualBlock(8)(torch.randn(2, 8, 5, 7)).shape
    torch.Size([2, 8, 5, 7])
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(channels)
        self.conv2 = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(channels)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Map (N, channels, H, W) to the same shape.

        `x` has the model's dtype and device, and must not change.
        """
        y = torch.relu(self.bn1(self.conv1(x)))
        y = self.bn2(self.conv2(y))
        return torch.relu(y + x)


@task(
    points=3,
    hints=[
        "A frozen parameter is one that does not require grad. A new layer's parameters do.",
        "Order matters: freeze all that there is first, and attach the new head afterwards.",
        "The old head knows its in_features, and its weight knows the device and the dtype.",
    ],
)
def replace_head(model: nn.Module, num_classes: int) -> nn.Module:
    """Prepare a trained classifier to learn new classes. Change `model` in place, and return it.

    The head is the `nn.Linear` called `model.fc`, as in a ResNet. All else is the backbone.

    - `fc` becomes a new, freshly initialised `nn.Linear` with a bias and `num_classes` outputs.
      It has the old head's number of inputs, dtype and device, and its parameters require grad.
    - The backbone keeps its values, and none of its parameters requires grad.
    - The model is left in eval mode, so that training the head does not move the statistics of
      batch normalisation. That lasts until someone calls `model.train()`.

    >>> model = replace_head(nn.ModuleDict({"body": nn.Linear(8, 4), "fc": nn.Linear(4, 9)}), 2)
    >>> [name for name, p in model.named_parameters() if p.requires_grad]
    ['fc.weight', 'fc.bias']
    """
    old = model.get_parameter("fc.weight")
    model.requires_grad_(False)
    model.fc = nn.Linear(old.shape[1], num_classes, device=old.device, dtype=old.dtype)
    return model.eval()


@task(
    points=3,
    hints=[
        "Two things can change a module: an optimizer, and a forward pass in training mode.",
        "A parent's train() and eval() call train(mode) on each child, so you get the last word.",
        "Let nn.Module.train do its work, then undo it for the wrapped module. A new wrapper "
        "needs the same care.",
    ],
)
class Frozen(nn.Module):
    """Wrap a trained module, so that no training loop changes it.

    The wrapper holds `module` itself, in the attribute `module`, and has no other state. From the
    moment it is wrapped, none of the module's parameters requires grad and it stays in eval mode,
    also when `train()` is called on the wrapper or on a model that contains the wrapper.
    Gradients still flow through it, so that layers before it can learn.

    >>> model = nn.Sequential(Frozen(nn.BatchNorm1d(4)), nn.Linear(4, 2)).train()
    >>> model[0].module.training, model[1].training
    (False, True)
    """

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module.requires_grad_(False).eval()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Return the module's output for `x`."""
        y: torch.Tensor = self.module(x)
        return y

    def train(self, mode: bool = True) -> Self:
        """Set the wrapper's own `training` flag to `mode`, and return the wrapper."""
        super().train(mode)
        self.module.eval()
        return self


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()  # while it is empty, it returns its input
        if stride != 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = torch.relu(self.bn1(self.conv1(x)))
        y = self.bn2(self.conv2(y))
        return torch.relu(y + self.downsample(x))


def _stage(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    return nn.Sequential(_Block(inputs, outputs, stride), _Block(outputs, outputs, stride=1))


@task(
    points=5,
    forbid=["torchvision"],
    hints=[
        "Write the block as a class of its own, which takes the channels in and out and a stride.",
        "An nn.Sequential numbers its layers, which gives names like layer2.0.downsample.1.weight.",
        "Print the shape after each row of the table. At the defaults, a side of 224 becomes 112, "
        "56, 56, 28, 14 and 7.",
    ],
)
class ResNet18(nn.Module):
    """ResNet-18, with torchvision's names: at the defaults, its published weights load strictly.

    With w for `width`, an image passes through these in turn:

    | Name   | Layer                                      | Channels after it |
    |--------|--------------------------------------------|-------------------|
    | conv1  | 7 x 7 convolution, stride 2, padding 3     | w                 |
    | bn1    | batch normalisation, and then ReLU         | w                 |
    |        | 3 x 3 max pooling, stride 2, padding 1     | w                 |
    | layer1 | two blocks                                 | w                 |
    | layer2 | two blocks, the first of which downsamples | 2w                |
    | layer3 | the same                                   | 4w                |
    | layer4 | the same                                   | 8w                |
    |        | the mean over the height and width         | 8w                |
    | fc     | a linear layer with a bias                 | num_classes       |

    `layer1` to `layer4` are each an `nn.Sequential`. A block computes

        x -> conv1 -> bn1 -> ReLU -> conv2 -> bn2 -> add the shortcut -> ReLU

    where both convolutions are 3 x 3 with padding 1 and stride 1, and the shortcut is x itself.
    A block that downsamples differs in two ways. Its conv1 has stride 2 and doubles the channels.
    Its shortcut is `downsample(x)`: an `nn.Sequential` of a 1 x 1 convolution with stride 2 and no
    padding, and a batch normalisation.

    No convolution has a bias, and every `nn.BatchNorm2d` has its default settings. Initial weights
    are up to you. `forward` uses whatever `fc` is at the time, so that the head can be replaced.

    >>> ResNet18().state_dict()["layer2.0.downsample.0.weight"].shape
    torch.Size([128, 64, 1, 1])
    >>> sum(p.numel() for p in ResNet18().parameters())
    11689512
    """

    def __init__(self, num_classes: int = 1000, width: int = 64) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, width, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        self.layer1 = _stage(width, width, stride=1)
        self.layer2 = _stage(width, 2 * width, stride=2)
        self.layer3 = _stage(2 * width, 4 * width, stride=2)
        self.layer4 = _stage(4 * width, 8 * width, stride=2)
        self.fc = nn.Linear(8 * width, num_classes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Map images (N, 3, H, W) of any height and width to logits (N, num_classes).

        Batch normalisation needs two images, or a large one, in training mode.
        `x` has the model's dtype and device, and must not change.
        """
        x = self.maxpool(torch.relu(self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        logits: torch.Tensor = self.fc(x.mean(dim=(2, 3)))
        return logits
