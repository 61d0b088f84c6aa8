import sys
from functools import partial

import pytest
import torch

from support.loaders import (
    Stream,
    Visits,
    epoch,
    moved,
    padding,
    permutation,
    seeding,
    shards,
    shuffled_epochs,
    two_epochs,
    weighted_draws,
    with_workers,
)


@pytest.mark.task("RandomSampler")
@pytest.mark.cpu_only
def test_random_indices(compare):
    """Every epoch has each index once."""
    compare(partial(permutation, 20))


@pytest.mark.task("RandomSampler")
@pytest.mark.cpu_only
def test_random_seeding(compare, case):
    """Epochs differ, and the generator's seed decides them."""
    compare(lambda RandomSampler: seeding(case, partial(RandomSampler, range(30)), own=True))


@pytest.mark.task("BatchSampler")
@pytest.mark.cpu_only
@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("batch_size", [3, 4])
def test_batch_indices(compare, batch_size, drop_last):
    """Eight indices are grouped in their order, in every epoch."""
    indices = [4, 7, 0, 2, 6, 1, 5, 3]
    options = {"batch_size": batch_size, "drop_last": drop_last}
    compare(lambda BatchSampler: two_epochs(BatchSampler(indices, **options)))


@pytest.mark.task("WeightedRandomSampler")
@pytest.mark.cpu_only
def test_weighted_shares(observe):
    """Indices are drawn in proportion to the weights 1, 0, 6 and 3."""
    weighted_draws(observe, [1, 0, 6, 3])


@pytest.mark.task("WeightedRandomSampler")
@pytest.mark.cpu_only
def test_weighted_without_replacement(compare):
    """Without replacement, no index comes twice."""

    def scenario(Sampler):
        sampler = Sampler([0.5, 0.0, 4.0] * 8, num_samples=16, replacement=False)
        return {"length": len(sampler), "indices, sorted": sorted(epoch(sampler))}

    compare(scenario)


@pytest.mark.task("WeightedRandomSampler")
@pytest.mark.cpu_only
def test_weighted_seeding(compare, case):
    """Epochs differ, and the generator's seed decides them."""
    compare(lambda Sampler: seeding(case, partial(Sampler, [1.0] * 40, num_samples=30), own=True))


@pytest.mark.task("default_collate")
def test_collate_tensors(compare, case):
    """Tensors are stacked along a new first axis."""
    compare(lambda default_collate: default_collate([case.randn(2, 4) for _ in range(3)]))


@pytest.mark.task("default_collate")
def test_collate_pairs(compare, case):
    """A list of pairs becomes a pair of tensors."""
    compare(lambda default_collate: default_collate([(case.randn(4), n) for n in (2, 0, 1)]))


@pytest.mark.task("default_collate")
@pytest.mark.cpu_only
def test_collate_dicts(compare):
    """Dicts are collated key by key, with floats as float64 and strings left whole."""

    def scenario(default_collate):
        return default_collate([{"size": 0.1, "name": "cat"}, {"size": 2.5, "name": "dog"}])

    compare(scenario)


@pytest.mark.task("pad_collate")
def test_pad_tokens(compare, case):
    """Sequences of ints, which may contain zeros, are padded with zeros."""

    def scenario(pad_collate):
        rows = [[5, 0], [3, 1, 4, 1], [9]]
        batch = [(case.tensor(row, dtype=torch.int64), n) for n, row in enumerate(rows)]
        return padding(batch, pad_collate)

    compare(scenario)


@pytest.mark.task("pad_collate")
def test_pad_vectors(compare, case):
    """Sequences of vectors are padded with the given value."""

    def scenario(pad_collate):
        batch = [(case.randn(4, 3), 7), (case.randn(1, 3), 2)]
        return padding(batch, pad_collate, padding_value=-1.5)

    compare(scenario)


@pytest.mark.task("DataLoader")
@pytest.mark.parametrize("drop_last", [False, True])
def test_loader_batches(compare, case, drop_last):
    """Seven items come in order, in batches of three, in every epoch."""

    def scenario(DataLoader):
        dataset = torch.utils.data.TensorDataset(case.randn(7, 2), case.randint(5, 7))
        return two_epochs(DataLoader(dataset, batch_size=3, drop_last=drop_last))

    compare(scenario)


@pytest.mark.task("DataLoader")
@pytest.mark.cpu_only
def test_loader_shuffle(compare, case):
    """Shuffled epochs hold every item once, and the generator's seed decides their orders."""

    def scenario(DataLoader):
        yield from shuffled_epochs(10, DataLoader, batch_size=4)
        make = partial(DataLoader, range(30), batch_size=10, shuffle=True)
        yield from seeding(case, make, own=True).items()

    compare(scenario)


@pytest.mark.task("DataLoader")
@pytest.mark.cpu_only
def test_loader_fetches_late(compare):
    """Items are fetched when their batch is asked for, and go through `collate_fn`."""

    def scenario(DataLoader):
        dataset = Visits(6)
        loader = DataLoader(dataset, batch_size=2, collate_fn=lambda items: {"collated": items})
        yield "first batch", next(iter(loader))
        yield "indices fetched so far", sorted(dataset.fetched)

    compare(scenario)


@pytest.mark.task("ShardedStream")
@pytest.mark.cpu_only
def test_stream_alone(compare):
    """Outside a worker, every epoch has all the items."""

    def scenario(ShardedStream):
        stream = ShardedStream(Stream("abcde"))
        return {"epoch 1": epoch(stream), "epoch 2": epoch(stream)}

    compare(scenario)


@pytest.mark.task("ShardedStream")
@pytest.mark.cpu_only
def test_stream_shards(compare):
    """Each of three workers takes every third item."""
    compare(partial(shards, "abcdefgh", 3))


@pytest.mark.task("ShardedStream")
@pytest.mark.cpu_only
@pytest.mark.skipif(sys.platform != "linux", reason="the workers must be forked")
def test_stream_with_workers(compare):
    """A DataLoader with two workers gives each item once."""
    compare(partial(with_workers, range(7), None))


@pytest.mark.task("DeviceLoader")
def test_device_pairs(compare, case):
    """The batches of a DataLoader arrive on the device, in every epoch."""

    def batches():
        dataset = torch.utils.data.TensorDataset(case.randn(5, 3).cpu(), case.randint(9, 5).cpu())
        return torch.utils.data.DataLoader(dataset, batch_size=2)

    compare(partial(moved, case, batches))


@pytest.mark.task("DeviceLoader")
def test_device_nested(compare, case):
    """Tensors inside containers move, and other values pass through."""

    def batches():
        return [{"x": case.randn(2).cpu(), "more": [case.randn(3).cpu(), "cat", 7]}]

    compare(partial(moved, case, batches))
