import pytest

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
@pytest.mark.parametrize("shape", [(4, 5, 3), (2, 3)])
def test_to_tensor(compare, case, shape):
    """A uint8 image becomes a float32 tensor from 0 to 1, with its channels first."""
    compare(converting(lambda: case.rng.randint(256, size=shape, dtype="uint8")))


@task("ToTensor")
@pytest.mark.cpu_only
def test_to_tensor_floats(compare, case):
    """An image of floats is not scaled."""
    compare(converting(lambda: case.rng.rand(2, 4, 3).astype("float32")))


@pytest.mark.parametrize("transform", BOTH_DIRECTIONS)
@pytest.mark.parametrize("shape", [(3, 4, 5), (3, 3, 3), (2, 3, 4, 5)])
def test_each_channel(compare, case, transform, shape):
    """Each channel gets its own mean and standard deviation, and the input stays as it is."""
    compare(normalizing(case, shape, mean=[0.5, 0.4, 0.1], std=[0.2, 0.5, 2.0]))


@task("Compose")
@pytest.mark.cpu_only
def test_compose(compare):
    """Runs the transforms from first to last, each on the result of the one before."""
    compare(lambda Compose: Compose([lambda x: x + 1, lambda x: x * 10, lambda x: x - 3])(2))


@task("Compose")
def test_compose_twice(compare, case):
    """Can be used on one image after another."""

    def scenario(Compose):
        transform = Compose([lambda image: image[:, :2], lambda image: image.mean(1)])
        for call in (1, 2):
            yield f"call {call}", transform(case.randn(3, 4, 5))

    compare(scenario)


@task("RandomHorizontalFlip")
def test_flip_always_or_never(compare, case):
    """Always mirrors the image if `p` is 1, and never if it is 0."""
    for p in (1.0, 0.0):
        compare(outcomes(case, (3, 2, 4), calls=20, p=p))


@task("RandomHorizontalFlip")
def test_flip_decides_afresh(compare, case):
    """One transform gives two different results for an image."""
    scenario = outcomes(case, (2, 2, 3), calls=40)
    compare(
        lambda Flip: {"different results": len(scenario(Flip)["the different results, sorted"])}
    )


@task("RandomHorizontalFlip")
def test_flip_half_the_time(observe, case):
    """By default, mirrors about half of the time."""
    seen = observe(corners(case, (1, 2), calls=600))
    assert_share([corner == [1] for corner in seen], 0.5, "The image was mirrored")


@task("RandomCrop")
def test_crop_positions(compare, case):
    """Cuts out every window that fits, and nothing else."""
    compare(outcomes(case, (2, 3, 5), calls=120, size=(2, 3)))


@task("RandomCrop")
def test_crop_padding(compare, case):
    """With padding, shifts the image in every direction and fills the gap with 0."""
    compare(outcomes(case, (1, 3, 3), calls=180, size=3, padding=1))


@task("RandomCrop")
def test_crop_fill(compare, case):
    """A window as large as the padded image shows `fill` on all four sides."""
    compare(outcomes(case, (3, 2, 3), calls=5, size=(6, 7), padding=2, fill=0.5))


@task("RandomCrop")
def test_crop_too_large(compare, case):
    """Raises ValueError only if the window does not fit."""

    def scenario(RandomCrop):
        image = case.randn(3, 4, 4)
        yield "size 4", RandomCrop(4)(image)
        yield "size 5", case.raised(lambda: RandomCrop(5)(image))

    compare(scenario)


@task("channel_statistics")
def test_channel_statistics(compare, case):
    """Measures each channel over all pixels of all images."""
    compare(measuring(case, (3, 2, 4), (3, 2, 4)))


@task("channel_statistics")
def test_channel_statistics_sizes(compare, case):
    """Every pixel counts equally when the images differ in size."""
    compare(measuring(case, (2, 1, 2), (2, 4, 5), (2, 3, 3)))


@task("channel_statistics")
def test_channel_statistics_iterator(compare, case):
    """Reads the images only once."""
    compare(measuring(case, (3, 2, 2), (3, 2, 2), container=iter))


@task("make_grid")
def test_make_grid(compare, case):
    """Lays the images out in reading order, with padding between and around them."""
    compare(tiling(case, (6, 3, 2, 4), nrow=3))


@task("make_grid")
def test_make_grid_short_row(compare, case):
    """Grey images get three channels, and a short last row is filled with `pad_value`."""
    compare(tiling(case, (5, 1, 3, 2), nrow=2, padding=1, pad_value=0.5))


@task("make_grid")
@pytest.mark.parametrize("count", [3, 1])
def test_make_grid_few_images(compare, case, count):
    """A few images make a narrow grid, and a single one comes back without padding."""
    compare(tiling(case, (count, 3, 2, 2)))
