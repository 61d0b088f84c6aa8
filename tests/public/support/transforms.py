"""Scenarios, and pieces of them, for the module `transforms`."""

import math

import pytest
import torch

BOTH_DIRECTIONS = [
    pytest.param(name, marks=pytest.mark.task(name)) for name in ("Normalize", "Unnormalize")
]


def converting(make):
    """Convert the array that `make()` gives, and look at it again afterwards."""

    def scenario(ToTensor):
        array = make()
        return {"result": ToTensor()(array), "the array afterwards": array}

    return scenario


def normalizing(case, shape, mean, std):
    """Use one transform on two float32 images."""

    def scenario(Transform):
        transform = Transform(mean=mean, std=std)
        for call in (1, 2):
            yield f"call {call}", transform(case.randn(*shape, dtype=torch.float32))

    return scenario


def _elements(result):
    return tuple(result.flatten().tolist()) if isinstance(result, torch.Tensor) else ()


def outcomes(case, shape, calls, **options):
    """The different results that a random transform gives for one image, in a fixed order.

    With k equally likely results, the chance of missing one is below k * (1 - 1 / k) ** calls.
    """

    def scenario(Transform):
        transform, image = Transform(**options), case.randn(*shape)
        results = (transform(image) for _ in range(calls))
        found = {_elements(result): result for result in results}
        return {
            "number of different results": len(found),
            "the different results, sorted": [found[key] for key in sorted(found)],
        }

    return scenario


def corners(case, shape, calls, **options):
    """The top left pixel of each result, for an image whose pixels are numbered from 0."""

    def scenario(Transform):
        transform = Transform(**options)
        image = case.tensor(range(math.prod(shape))).reshape(1, *shape)
        return [_elements(transform(image))[:1] for _ in range(calls)]

    return scenario


def assert_share(hits, expected, what):
    """Allows 5.5 standard deviations, which chance exceeds less than once in 5 million tries."""
    share = sum(hits) / len(hits)
    allowed = 5.5 * math.sqrt(expected * (1 - expected) / len(hits))
    if abs(share - expected) > allowed:
        raise AssertionError(f"{what} in {share:.0%} of the calls, not in about {expected:.0%}.")


def named(statistics):
    if isinstance(statistics, list | tuple) and len(statistics) == 2:
        return dict(zip(["mean", "standard deviation"], statistics, strict=True))
    return statistics


def measuring(case, *shapes, dtype=torch.float64, container=list):
    """Measure images of these shapes, each brighter than the one before."""

    def scenario(channel_statistics):
        images = [case.tensor(case.rng.rand(*s) + n / 2, dtype=dtype) for n, s in enumerate(shapes)]
        return named(channel_statistics(container(images)))

    return scenario


def tiling(case, shape, dtype=torch.float32, **options):
    return lambda make_grid: make_grid(case.randn(*shape, dtype=dtype), **options)
