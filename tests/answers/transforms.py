"""Right answers for the module `transforms` that are written in other ways."""

import functools
import math
import random

import numpy as np
import torch
import torch.nn.functional as F


class ToTensor:
    def __call__(self, pic):
        planes = pic[None] if pic.ndim == 2 else np.moveaxis(pic, -1, 0)
        if pic.dtype == np.uint8:
            planes = (planes / 255).astype(np.float32)
        return torch.tensor(planes)


class Normalize(torch.nn.Module):
    def __init__(self, mean, std):
        super().__init__()
        self.register_buffer("shift", torch.tensor([float(m) for m in mean]).view(-1, 1, 1))
        self.register_buffer("scale", torch.tensor([1 / float(s) for s in std]).view(-1, 1, 1))

    def forward(self, tensor):
        return tensor.clone().sub_(self.shift.to(tensor)).mul_(self.scale.to(tensor))


class Unnormalize:
    def __init__(self, mean, std):
        self.pairs = [(float(m), float(s)) for m, s in zip(mean, std, strict=True)]

    def __call__(self, tensor):
        channels = []
        for c, channel in enumerate(tensor.unbind(-3)):
            mean, std = self.pairs[c % len(self.pairs)]
            channels.append((channel + mean / std) * std)
        return torch.stack(channels, -3)


class Compose:
    def __init__(self, transforms):
        self.steps = tuple(transforms)

    def __call__(self, img):
        return functools.reduce(lambda value, step: step(value), self.steps, img)


class RandomHorizontalFlip(torch.nn.Module):
    def __init__(self, p=0.5):
        super().__init__()
        self.keep = 1 - p

    def forward(self, img):
        order = list(range(img.shape[-1]))
        return img[..., order if random.random() < self.keep else order[::-1]]


class RandomCrop:
    def __init__(self, size, padding=None, *, fill=0):
        self.height, self.width = np.broadcast_to(size, 2).tolist()
        self.border, self.fill = padding or 0, fill

    def __call__(self, img):
        *leading, h, w = img.shape
        b = self.border
        canvas = img.new_full((*leading, h + 2 * b, w + 2 * b), self.fill)
        canvas[..., b : b + h, b : b + w] = img
        top = random.randint(0, h + 2 * b - self.height)
        left = random.randint(0, w + 2 * b - self.width)
        return canvas.narrow(-2, top, self.height).narrow(-1, left, self.width).clone()


class RandomCrop__unfolded(torch.nn.Module):
    def __init__(self, size, padding=None, *, fill=0):
        super().__init__()
        self.size = size if isinstance(size, tuple) else (size, size)
        self.pad = torch.nn.ConstantPad2d(padding or 0, fill)

    def forward(self, img):
        img, (height, width) = self.pad(img), self.size
        if height > img.size(-2) or width > img.size(-1):
            raise ValueError("the image is too small")
        windows = img.unfold(-2, height, 1).unfold(-2, width, 1).flatten(-4, -3)
        return windows.select(-3, np.random.randint(windows.size(-3)))


def channel_statistics(images):
    count = total = squares = 0
    for image in images:
        count += image[0].numel()
        total = total + image.sum((1, 2))
        squares = squares + (image**2).sum((1, 2))
    mean = total / count
    return [mean, (squares / count - mean**2).sqrt()]


def channel_statistics__two_passes(images):
    images = list(images)
    count = sum(image.shape[1] * image.shape[2] for image in images)
    mean = sum(image.sum((1, 2)) for image in images) / count
    spread = sum((image - mean.view(-1, 1, 1)).square().sum((1, 2)) for image in images)
    return mean, (spread / count) ** 0.5


def make_grid(tensor, nrow=8, padding=2, *, pad_value=0.0):
    batch = torch.stack(list(tensor))
    batch = batch.repeat(1, 3 // batch.shape[1], 1, 1)
    n = len(batch)
    if n == 1:
        return batch[0]
    columns = min(n, nrow)
    rows = math.ceil(n / columns)
    cells = F.pad(batch, (padding, 0, padding, 0, 0, 0, 0, rows * columns - n), value=pad_value)
    grid = cells.unflatten(0, (rows, columns)).permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2)
    return F.pad(grid, (0, padding, 0, padding), value=pad_value)


def make_grid__joined(tensor, nrow=8, padding=2, *, pad_value=0.0):
    images = [torch.cat([image] * 3) if len(image) == 1 else image for image in tensor]
    if len(images) == 1:
        return images[0]
    cells = [F.pad(image, (0, padding, 0, padding), value=pad_value) for image in images]
    while len(cells) > nrow and len(cells) % nrow:
        cells.append(torch.full_like(cells[0], pad_value))
    strips = [torch.cat(cells[k : k + nrow], 2) for k in range(0, len(cells), nrow)]
    return F.pad(torch.cat(strips, 1), (padding, 0, padding, 0), value=pad_value)
