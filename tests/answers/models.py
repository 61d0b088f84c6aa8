"""Valid answers that are written differently from the solutions."""

import math
from collections import OrderedDict

import torch
import torch.nn.functional as F
from torch import nn


class LinearRegression(nn.Module):
    def __init__(self, features, device=None):
        super().__init__()
        self.register_parameter("bias", nn.Parameter(torch.tensor(0.0)))
        self.register_parameter("weight", nn.Parameter(torch.empty(features)))
        nn.init.zeros_(self.weight)
        self.to(device)

    def forward(self, x):
        return self.bias + (x * self.weight).sum(dim=1)


class StandardizedRegression(nn.Module):
    def __init__(self, mean, std):
        super().__init__()
        self.linear = nn.Linear(mean.shape[0], 1).to(mean)
        for name, tensor in {"std": std, "mean": mean}.items():
            self.register_buffer(name, torch.empty_like(tensor).copy_(tensor))

    def forward(self, x):
        weight = self.linear.weight / self.std
        return F.linear(x, weight, self.linear.bias - weight @ self.mean)


def sequential_classifier(shape, hidden, num_classes):
    model = nn.Sequential(nn.Flatten(start_dim=-len(shape)))
    model.append(nn.Linear(math.prod(shape), hidden))
    model.extend([nn.ReLU(inplace=True), nn.Linear(hidden, num_classes)])
    return model


class MLP(nn.Module):
    def __init__(self, sizes, dropout=0.0):
        super().__init__()
        self.p = dropout
        self.layers = nn.Sequential()
        for i in range(len(sizes) - 1):
            self.layers.add_module(str(i), nn.Linear(sizes[i], sizes[i + 1]))

    def forward(self, x):
        for i, layer in enumerate(self.layers):
            if i:
                x = F.dropout(x, self.p, self.training).clamp(min=0)
            x = layer(x)
        return x


class MLP__own_masks(nn.Module):
    def __init__(self, sizes, dropout=0.0):
        super().__init__()
        self.keep = 1 - dropout
        self.layers = nn.ModuleList(map(nn.Linear, sizes[:-1], sizes[1:]))

    def forward(self, x):
        for layer in self.layers[:-1]:
            x = layer(x).relu_()
            if self.training:
                x = x * (torch.rand_like(x) < self.keep) / self.keep
        return self.layers[-1](x)


def save_weights(model, path):
    with open(path, "wb") as file:
        torch.save({name: value.cpu().clone() for name, value in model.state_dict().items()}, file)


def save_weights__as_parameters(model, path):
    torch.save(model.state_dict(keep_vars=True), path)


def load_weights(model, path):
    state, own = torch.load(path, map_location=lambda storage, _: storage), model.state_dict()
    if {k: v.shape for k, v in state.items()} != {k: v.shape for k, v in own.items()}:
        raise RuntimeError("The file does not fit the model.")
    for name, tensor in own.items():
        tensor.copy_(state[name])


def load_weights__straight_to_the_device(model, path):
    model.load_state_dict(torch.load(path, next(model.parameters()).device))
    return model


class ResidualBlock(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv1, self.conv2 = (
            nn.Conv2d(channels, channels, 3, padding="same", bias=False) for _ in range(2)
        )
        self.bn1, self.bn2 = nn.BatchNorm2d(channels), nn.BatchNorm2d(channels)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        out = x
        for layer in (self.conv1, self.bn1, self.relu, self.conv2, self.bn2):
            out = layer(out)
        out += x
        return self.relu(out)


def replace_head(model, num_classes):
    model.eval()
    model.fc = nn.Linear(model.fc.in_features, num_classes).to(model.fc.weight)
    nn.init.normal_(model.fc.weight, std=0.01)
    for name, parameter in model.named_parameters():
        parameter.requires_grad = name.startswith("fc.")
    return model


class Frozen(nn.Module):
    def __init__(self, module):
        super().__init__()
        self.add_module("module", module)
        for parameter in self.parameters():
            parameter.requires_grad = False
        self.eval()

    def forward(self, *args):
        return self.module(*args)

    def train(self, mode=True):
        for module in self.modules():
            module.training = mode and module is self
        return self


def conv(inputs, outputs, size, stride=1):
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)


class BasicBlock(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.downsample = None
        if inputs != outputs:
            self.downsample = nn.Sequential(conv(inputs, outputs, 1, 2), nn.BatchNorm2d(outputs))
        self.conv1, self.conv2 = conv(inputs, outputs, 3, stride), conv(outputs, outputs, 3)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
        nn.init.zeros_(self.bn2.weight)

    def forward(self, x):
        out = self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x)), inplace=True)))
        out += x if self.downsample is None else self.downsample(x)
        return out.relu_()


class ResNet18(nn.Sequential):
    def __init__(self, num_classes=1000, width=64):
        layers = OrderedDict(conv1=conv(3, width, 7, 2), bn1=nn.BatchNorm2d(width))
        layers.update(relu=nn.ReLU(inplace=True), maxpool=nn.MaxPool2d(3, 2, 1))
        inputs = width
        for n in range(4):
            outputs = width * 2**n
            blocks = BasicBlock(inputs, outputs), BasicBlock(outputs, outputs)
            layers[f"layer{n + 1}"], inputs = nn.Sequential(*blocks), outputs
        layers.update(avgpool=nn.AdaptiveAvgPool2d((1, 1)), flatten=nn.Flatten())
        super().__init__(layers | {"fc": nn.Linear(inputs, num_classes)})
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")


class ResNet18__pooling_first(nn.Module):
    def __init__(self, num_classes=1000, width=64):
        super().__init__()
        self.fc = nn.Linear(8 * width, num_classes)
        self.conv1, self.bn1 = conv(3, width, 7, 2), nn.BatchNorm2d(width)
        for n, (i, o) in enumerate([(1, 1), (1, 2), (2, 4), (4, 8)], 1):
            blocks = BasicBlock(i * width, o * width), BasicBlock(o * width, o * width)
            setattr(self, f"layer{n}", nn.Sequential(*blocks))

    def forward(self, x):
        x = F.max_pool2d(self.bn1(self.conv1(x)), 3, 2, 1).relu()
        for block in [*self.layer1, *self.layer2, *self.layer3, *self.layer4]:
            x = block(x)
        return self.fc(F.avg_pool2d(x, x.shape[2:]).view(len(x), -1))
