from itertools import pairwise

import pytest
import torch

from support.tensors import sizes
from support.transforms import (
    BOTH_DIRECTIONS,
    assert_share,
    converting,
    corners,
    measuring,
    normalizing,
    outcomes,
    tiling,
)

pytestmark = pytest.mark.draw("image")
task = pytest.mark.task


@task("ToTensor")
@pytest.mark.cpu_only
def test_to_tensor_shapes(compare, case):
    """Is right for sizes that make axes easy to confuse or to lose."""

    def scenario(ToTensor):
        transform = ToTensor()
        for shape in (3, 3, 3), (3, 6, 4), (1, 5, 3), (4, 2, 1), (1, 3), (5, 1):
            yield f"shape {shape}", transform(case.rng.randint(256, size=shape, dtype="uint8"))

    compare(scenario)


@task("ToTensor")
@pytest.mark.cpu_only
def test_to_tensor_scale(compare, case):
    """The scale does not depend on how bright the image is, nor on its layout in memory."""
    compare(converting(lambda: case.rng.randint(2, size=(5, 7, 3), dtype="uint8")[1:, ::2]))


@task("ToTensor")
@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["float64", "int32"])
def test_to_tensor_other_dtypes(compare, case, dtype):
    """Other dtypes are kept, and so are their values."""
    compare(converting(lambda: (255 * case.rng.rand(*sizes(case, 3))).astype(dtype)))


@pytest.mark.parametrize("transform", BOTH_DIRECTIONS)
def test_any_channels(compare, case, transform):
    """Works for any number of channels, in images and in batches."""
    for shape in sizes(case, 3), (4, 4, 4, 4), (1, 1, 2, 3):
        mean, std = (case.rng.rand(2, shape[-3]) + 0.2).tolist()
        compare(normalizing(case, shape, tuple(mean), tuple(std)))


@pytest.mark.parametrize("transform", BOTH_DIRECTIONS)
def test_one_number_for_all(compare, case, transform):
    """A single mean and a single standard deviation serve all channels."""
    compare(normalizing(case, sizes(case, 3), mean=[-case.rng.rand()], std=[2]))


@pytest.mark.parametrize("transform", BOTH_DIRECTIONS)
def test_statistics_as_tensors(compare, case, transform):
    """Takes its statistics as tensors too, and leaves them alone."""

    def scenario(Transform):
        mean, std = torch.from_numpy(case.rng.rand(2, 3) + 0.2)
        yield from normalizing(case, (3, 2, 5), mean, std)(Transform)
        yield "the statistics afterwards", {"mean": mean, "std": std}

    compare(scenario)


@pytest.mark.parametrize("transform", BOTH_DIRECTIONS)
def test_dtypes(compare, case, transform):
    """One transform serves images of several dtypes, and keeps each."""

    def scenario(Transform):
        shared = Transform(mean=[0.25, 0.5], std=[0.5, 2.0])
        for dtype in torch.float16, torch.float64, torch.float32:
            yield str(dtype), shared(case.randint(16, 2, 3, 4, dtype=dtype) / 16)

    compare(scenario)


@task("Compose")
def test_compose_types(compare, case):
    """Takes any callables, which may take and return any type."""

    def scenario(Compose):
        steps = [case.tensor, torch.nn.Tanh(), lambda x: (x, -x), torch.stack, torch.Tensor.tolist]
        return Compose(steps)(case.rng.rand(*sizes(case, 2)))

    compare(scenario)


@task("Compose")
@pytest.mark.cpu_only
def test_compose_runs_each_once(compare, case):
    """Each call runs every transform once, also for an input that it has seen before."""

    def scenario(Compose):
        ran = []

        def step(number):
            return lambda x: ran.append(number) or x + number

        transform = Compose([step(number) for number in sizes(case, 4)])
        for call in (1, 2, 3):
            yield f"call {call}", {"result": transform(0), "transforms run so far": ran}

    compare(scenario)


@task("Compose")
@pytest.mark.cpu_only
def test_compose_nested(compare, case):
    """Chains of any length can be nested, and do not affect each other."""

    def scenario(Compose):
        a, b, x = sizes(case, 3)
        empty, inner = Compose([]), Compose([lambda x: x * a])
        outer = Compose([inner, lambda x: x - b, empty, inner])
        return {"empty": empty(x), "inner": inner(x), "outer": outer(x)}

    compare(scenario)


@task("RandomHorizontalFlip")
@pytest.mark.parametrize("axes", [2, 3, 4])
def test_flip_as_a_whole(compare, case, axes):
    """The input comes back either wholly mirrored or wholly as it was."""
    compare(outcomes(case, (2, 3, *sizes(case, 2))[-axes:], calls=40))


@task("RandomHorizontalFlip")
def test_flip_probability(observe, case):
    """Mirrors with the probability that it was given."""
    for p in (0.25, 0.8):
        seen = observe(corners(case, (1, 2), calls=400, p=p))
        assert_share([corner == [1] for corner in seen], p, "The image was mirrored")


@task("RandomHorizontalFlip")
def test_flip_independence(observe, case):
    """One decision says nothing about the next."""
    seen = observe(corners(case, (1, 2), calls=400))
    assert_share([a == b for a, b in pairwise(seen)], 0.5, "The last decision was repeated")


@task("RandomCrop")
def test_crop_batch(compare, case):
    """One position holds for the whole input, and every position occurs."""
    compare(outcomes(case, (2, 3, 3, 4), calls=120, size=4, padding=1, fill=-case.rng.rand()))


@task("RandomCrop")
def test_crop_no_room(compare, case):
    """Is right when the window has little or no room to move."""
    height, width = sizes(case, 2)
    for size in (height, width), (height, width - 1), (height - 1, width):
        compare(outcomes(case, (height, width), calls=30, size=size, padding=0))


@task("RandomCrop")
def test_crop_uniform(observe, case):
    """Every position is equally likely."""
    seen = observe(corners(case, (4, 4), calls=900, size=2))
    for n in range(3):
        row, column = [[4 * n + k] for k in range(3)], [[4 * k + n] for k in range(3)]
        assert_share([corner in row for corner in seen], 1 / 3, f"The top row was {n}")
        assert_share([corner in column for corner in seen], 1 / 3, f"The left column was {n}")


@task("RandomCrop")
def test_crop_changing_images(compare, case):
    """One transform serves images of several sizes and dtypes, and refuses those too small."""

    def scenario(RandomCrop):
        crop = RandomCrop((5, 6), padding=1)
        yield "too low", case.raised(lambda: crop(case.randn(3, 2, 9)))
        yield "too narrow", case.raised(lambda: crop(case.randn(3, 9, 3)))
        yield "large", getattr(crop(case.randn(2, 20, 30)), "shape", None)
        for dtype in torch.float32, torch.float16:
            yield f"just fits, {dtype}", crop(case.randn(1, 3, 4, dtype=dtype))

    compare(scenario)


@task("channel_statistics")
def test_channel_statistics_stream(compare, case):
    """Measures a stream of images of any size, with any number of channels."""
    shapes = [(5, *sizes(case, 2)) for _ in range(4)]
    compare(measuring(case, *shapes, container=lambda images: (image for image in images)))


@task("channel_statistics")
def test_channel_statistics_little_data(compare, case):
    """Is right for very few images, channels and pixels."""
    compare(measuring(case, (1, *sizes(case, 2))))
    compare(measuring(case, (3, 1, 1), (3, 1, 1), (3, 1, 1), container=tuple))


@task("channel_statistics")
def test_channel_statistics_views(compare, case):
    """Keeps the dtype, and does not depend on the layout in memory."""

    def channels_first(images):
        return [image.permute(2, 0, 1)[:, :, 1:] for image in images]

    compare(measuring(case, (4, 5, 3), (3, 4, 3), dtype=torch.float32, container=channels_first))


@task("make_grid")
def test_make_grid_defaults(compare, case):
    """Has the right defaults, and keeps the dtype."""
    compare(tiling(case, (17, 3, *sizes(case, 2)), dtype=torch.float64))


@task("make_grid")
def test_make_grid_layouts(compare, case):
    """Is right for any number of columns and any padding."""
    for nrow, padding in (1, 3), (3, 0), (4, 1), (9, 2):
        shape = (4, 3, *sizes(case, 2))
        compare(tiling(case, shape, nrow=nrow, padding=padding, pad_value=-case.rng.rand()))


@task("make_grid")
def test_make_grid_list(compare, case):
    """Takes a list of images too, and leaves it alone."""

    def scenario(make_grid):
        images = [case.randn(1, 3, 2) for _ in range(2)]
        return {"result": make_grid(images, pad_value=1.0), "the list afterwards": images}

    compare(scenario)


@task("make_grid")
def test_make_grid_single(compare, case):
    """A single image comes back with three channels and no padding."""
    compare(tiling(case, (1, 1, 1, *sizes(case, 1)), padding=3))
