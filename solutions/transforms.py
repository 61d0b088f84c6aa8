"""# Transforms

A transform prepares one example for a model. The ones here have the names and the behaviour of
torchvision's, but you build them from torch alone.

## Two layouts for an image

Image files load as NumPy arrays of shape (height, width, channels), holding uint8 values from 0 to
255. Models want float tensors of shape (channels, height, width). `ToTensor` goes from the first
to the second, and everything else in this module works on tensors. To move an axis use `permute`:
`reshape` would give the right shape with the pixels scrambled.

    import torch

    image = torch.rand(3, 4, 6)                 # (C, H, W)
    image.permute(1, 2, 0).shape                # (4, 6, 3): back to what plotting libraries want
    image[..., :2, :].shape                     # (3, 2, 6): `...` stands for all leading axes

Count axes from the end, where width is -1 and height is -2, and the same code also works on a
batch of shape (N, C, H, W).

## A transform is a callable object

It takes its settings once, in `__init__`, and an image in each call. Python runs `__call__` when
an object is called like a function. A dataset hands out the same stored image in every epoch, so a
transform must never change its input.

    class Tint:
        def __init__(self, factors):
            self.factors = factors

        def __call__(self, img):
            factors = torch.as_tensor(self.factors, dtype=img.dtype, device=img.device)
            return img * factors[:, None, None]

    warmer = Tint([1.0, 0.9, 0.8])
    warmer(image).shape                         # (3, 4, 6)

Shapes broadcast from the right, so a plain (C,) would meet the width. As (C, 1, 1) it meets the
channels. Models train best on inputs near 0 with a spread near 1, so images are usually normalised
with each channel's mean and standard deviation over the training set.

## Random transforms

Augmentation shows the model a slightly different image each time, which makes it harder to learn
the training set by heart. Draw the random numbers in `__call__`, so that each call gets new ones.

    torch.rand(1)                               # uniform, from 0 up to but not including 1
    torch.randint(5, (1,))                      # 0, 1, 2, 3 or 4, but never 5

Any source of random numbers is accepted here. Torch's is the best habit: `torch.manual_seed` then
makes the whole run repeatable.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from grader import task


@task(
    points=2,
    forbid=["torchvision"],
    hints=[
        "Three things change: the library, the order of the axes and the range of the values.",
        "Give a grey image its channel axis first, so that one permute serves both cases.",
        "Dividing in NumPy gives float64. Make the tensor first, and divide that.",
    ],
)
class ToTensor:
    """Turn a NumPy image into a cpu tensor with its channels first.

    An array of shape (H, W, C) becomes (C, H, W), and a grey one of shape (H, W) becomes
    (1, H, W). Any size may be 1. uint8 values, from 0 to 255, become float32 values from 0 to 1.
    An array of any other dtype keeps its dtype and its values. The array may be a view, such as a
    crop, but not a reversed one. Leave it unchanged.

        ToTensor()(np.array([[[0, 51, 255]]], dtype=np.uint8))  # [[[0.]], [[0.2]], [[1.]]]
    """

    def __call__(self, pic: NDArray[Any]) -> torch.Tensor:
        image = torch.from_numpy(np.atleast_3d(pic)).permute(2, 0, 1).contiguous()
        return image.float() / 255 if image.dtype == torch.uint8 else image


@task(
    points=2,
    forbid=["torchvision"],
    hints=[
        "Broadcasting lines shapes up from the right. Which axis would a shape of (C,) meet?",
        "In each call, make (C, 1, 1) tensors with the dtype and the device of the image.",
    ],
)
class Normalize:
    """Shift and scale each channel of an image.

        result[c] = (tensor[c] - mean[c]) / std[c]

    `mean` and `std` are lists, tuples or 1-D cpu tensors. Each holds a number for every channel,
    or one number for all of them, and `std` is positive. The input is a float image (C, H, W) or a
    batch (N, C, H, W). The result has its shape, dtype and device. Leave the input unchanged.

        Normalize(mean=[0.5, 0.0], std=[0.5, 2.0])(torch.ones(2, 1, 1))  # [[[1.]], [[0.5]]]
    """

    def __init__(
        self, mean: Sequence[float] | torch.Tensor, std: Sequence[float] | torch.Tensor
    ) -> None:
        self.mean = mean
        self.std = std

    def __call__(self, tensor: torch.Tensor) -> torch.Tensor:
        mean = _per_channel(self.mean, tensor)
        std = _per_channel(self.std, tensor)
        return (tensor - mean) / std


def _per_channel(values: Sequence[float] | torch.Tensor, image: torch.Tensor) -> torch.Tensor:
    return torch.as_tensor(values, dtype=image.dtype, device=image.device)[:, None, None]


@task(
    points=1,
    forbid=["torchvision"],
    hints=[
        "Solve the formula of normalising for the original image.",
        "Undo the last step first. `mean` and `std` need the shape (C, 1, 1) to meet the channels.",
    ],
)
class Unnormalize:
    """Undo normalising, as you must before you look at an image.

    Given `(image[c] - mean[c]) / std[c]` for each channel c, return `image`. Do not clamp it.

    `mean` and `std` are lists, tuples or 1-D cpu tensors. Each holds a number for every channel,
    or one number for all of them, and `std` is positive. The input is a float image (C, H, W) or a
    batch (N, C, H, W). The result has its shape, dtype and device. Leave the input unchanged.

        Unnormalize(mean=[0.5], std=[0.5])(torch.tensor([[[-1.0, 0.0, 1.0]]]))  # [[[0., 0.5, 1.]]]
    """

    def __init__(
        self, mean: Sequence[float] | torch.Tensor, std: Sequence[float] | torch.Tensor
    ) -> None:
        self.mean = mean
        self.std = std

    def __call__(self, tensor: torch.Tensor) -> torch.Tensor:
        mean = _per_channel(self.mean, tensor)
        std = _per_channel(self.std, tensor)
        return tensor * std + mean


@task(
    points=1,
    forbid=["torchvision"],
    hints=[
        "`__init__` only has to remember the transforms. The work happens in each call.",
        "Loop over them, and let the result of each be the input of the next.",
    ],
)
class Compose:
    """Chain a list of transforms into one, which can be called any number of times.

    Each call runs every transform once, from first to last, on the result of the one before. A
    transform is any callable of one argument, and may take and return any type. With no
    transforms, the input comes back as it is.

        Compose([lambda x: x + 1, lambda x: x * 10])(2)  # 30
    """

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, img: Any) -> Any:
        for transform in self.transforms:
            img = transform(img)
        return img


@task(
    points=2,
    forbid=["torchvision"],
    hints=[
        "A uniform number between 0 and 1 is below `p` with probability `p`.",
        "Tensors cannot be sliced with a negative step, but torch.flip reverses an axis.",
    ],
)
class RandomHorizontalFlip:
    """Mirror an image from left to right with probability `p`, and otherwise keep it as it is.

    Every call decides afresh, independently of the others. The input is a tensor of shape
    (..., H, W), and one decision holds for all of it: every channel, and every image of a batch.
    The result has its shape, dtype and device. Leave the input unchanged.

        RandomHorizontalFlip(p=1)(torch.tensor([[[1.0, 2.0, 3.0]]]))  # [[[3., 2., 1.]]]
    """

    def __init__(self, p: float = 0.5) -> None:
        self.p = p

    def __call__(self, img: torch.Tensor) -> torch.Tensor:
        return img.flip(-1) if torch.rand(1) < self.p else img


@task(
    points=3,
    forbid=["torchvision"],
    hints=[
        "Pad first. Then draw the window's top row and its left column, and slice.",
        "A window of 3 fits into 5 pixels in three ways. torch.randint leaves out its upper end.",
        "torch.nn.functional.pad takes the widths (left, right, top, bottom) and a `value`.",
    ],
)
class RandomCrop:
    """Pad an image, and then cut out a window at a random position.

    `size` is the window's (height, width), or one int for a square. Unless `padding` is None, add
    that many pixels of the value `fill` on each of the four sides first. Every position at which
    the window fits is equally likely, and every call draws afresh. If it fits nowhere, the call
    raises ValueError.

    The input is a float tensor of shape (..., H, W), and one position holds for all of it: every
    channel, and every image of a batch. The result has shape (..., height, width) and the input's
    dtype and device. It may be a view or a copy. Leave the input unchanged.

        RandomCrop((1, 2))(torch.tensor([[[1.0, 2.0, 3.0]]]))  # [[[1., 2.]]] or [[[2., 3.]]]
        RandomCrop(32, padding=4)  # shifts a 32 x 32 image by up to 4 pixels each way
    """

    def __init__(
        self, size: int | tuple[int, int], padding: int | None = None, *, fill: float = 0
    ) -> None:
        self.size = (size, size) if isinstance(size, int) else size
        self.padding = padding
        self.fill = fill

    def __call__(self, img: torch.Tensor) -> torch.Tensor:
        if self.padding is not None:
            img = torch.nn.functional.pad(img, [self.padding] * 4, value=self.fill)
        height, width = self.size
        spare_rows, spare_columns = img.shape[-2] - height, img.shape[-1] - width
        if spare_rows < 0 or spare_columns < 0:
            raise ValueError(f"cannot crop {self.size} from {tuple(img.shape[-2:])}")
        top = int(torch.randint(spare_rows + 1, ()))
        left = int(torch.randint(spare_columns + 1, ()))
        return img[..., top : top + height, left : left + width]


@task(
    points=3,
    hints=[
        "Averaging the statistics of single images does not give those of all their pixels.",
        "Make each image (C, H * W) and join them, or add up counts, sums and sums of squares.",
        "torch.std divides by n - 1 unless you set its `correction`.",
    ],
)
def channel_statistics(images: Iterable[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the mean and the standard deviation of each channel, over all pixels of all images.

    `images` yields one or more (C, H, W) tensors with the same C, floating dtype and device. It
    may be a generator, which can be read only once. H and W may differ from image to image, and
    every pixel counts equally. The standard deviation divides by the number of pixels n, not by
    n - 1. Both results have shape (C,) and the images' dtype and device. Do not change the images.

        channel_statistics([torch.zeros(1, 2, 2), torch.ones(1, 1, 4)])  # [0.5], [0.5]
    """
    pixels = torch.cat([image.flatten(1) for image in images], dim=1)
    return pixels.mean(dim=1), pixels.std(dim=1, correction=0)


@task(
    points=4,
    forbid=["torchvision"],
    hints=[
        "Make the whole grid first, filled with `pad_value`, and then copy each image into it.",
        "Think of a cell as an image with padding above it and to its left. One more strip of "
        "padding closes the grid at the bottom and the right.",
        "divmod(k, columns) is the row and the column of image k. Round the number of rows up.",
    ],
)
def make_grid(
    tensor: torch.Tensor | list[torch.Tensor],
    nrow: int = 8,
    padding: int = 2,
    *,
    pad_value: float = 0.0,
) -> torch.Tensor:
    """Lay out a batch of images as one image, in reading order.

    `tensor` is a float batch (N, C, H, W), or a list of N images (C, H, W), where N is at least 1
    and C is 1 or 3. The result always has 3 channels: a single channel is repeated.

    `nrow` is the number of images in each row, so the grid has min(nrow, N) columns, and as many
    rows as it needs. There are `padding` pixels between neighbours and around the outside. Those
    pixels, and the empty cells of the last row, hold `pad_value`. As an exception, a batch of one
    gives just that image, (3, H, W), with no padding.

    The result has the input's dtype and device. Leave the input unchanged.

        make_grid(torch.ones(3, 1, 1, 2), nrow=2, padding=1)[0]
        # [[0., 0., 0., 0., 0., 0., 0.],
        #  [0., 1., 1., 0., 1., 1., 0.],
        #  [0., 0., 0., 0., 0., 0., 0.],
        #  [0., 1., 1., 0., 0., 0., 0.],
        #  [0., 0., 0., 0., 0., 0., 0.]]
    """
    images = torch.stack(list(tensor)).expand(-1, 3, -1, -1)
    count, _, height, width = images.shape
    if count == 1:
        return images.squeeze(0).contiguous()
    columns = min(nrow, count)
    rows = (count + columns - 1) // columns
    down, across = height + padding, width + padding
    grid = images.new_full((3, rows * down + padding, columns * across + padding), pad_value)
    for k, image in enumerate(images):
        row, column = divmod(k, columns)
        top, left = row * down + padding, column * across + padding
        grid[:, top : top + height, left : left + width] = image
    return grid
