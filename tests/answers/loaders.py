"""Valid answers to `loaders` that are written in other ways than the solutions."""

import functools
import itertools
import random
from collections.abc import Mapping

import numpy as np
import torch
from torch.utils import data
from torch.utils.data import get_worker_info


class RandomSampler:
    def __init__(self, data_source, generator=None):
        self.indices, self.generator = list(range(len(data_source))), generator

    def __len__(self):
        return len(self.indices)

    def __iter__(self):
        seed = torch.randint(2**62, (), generator=self.generator).item()
        return iter(random.Random(seed).sample(self.indices, len(self)))


class BatchSampler:
    def __init__(self, sampler, batch_size, drop_last):
        self.source, self.size = sampler, batch_size
        self.least = batch_size if drop_last else 1

    def __len__(self):
        return (len(self.source) - self.least) // self.size + 1

    def __iter__(self):
        indices = list(self.source)
        starts = range(0, len(indices) - self.least + 1, self.size)
        return iter([indices[start : start + self.size] for start in starts])


class WeightedRandomSampler:
    def __init__(self, weights, num_samples, replacement=True, generator=None):
        self.weights = np.array([float(weight) for weight in weights])
        self.count, self.replace, self.generator = num_samples, replacement, generator

    def __len__(self):
        return self.count

    def __iter__(self):
        left = self.weights.copy()
        for point in torch.rand(self.count, generator=self.generator).tolist():
            ends = left.cumsum()
            index = int(ends.searchsorted(point * ends[-1], side="right"))
            left[index] *= self.replace
            yield index


def default_collate(batch):
    first = batch[0]
    if torch.is_tensor(first):
        return torch.cat([item[None] for item in batch])
    if isinstance(first, str):
        return tuple(batch)
    if isinstance(first, int | float | np.ndarray | np.generic):
        return torch.from_numpy(np.array(batch))
    if isinstance(first, Mapping):
        values = default_collate([[item[key] for key in first] for item in batch])
        return dict(zip(first, values, strict=True))
    if any(len(item) != len(first) for item in batch):
        raise RuntimeError("the lengths differ")
    parts = tuple(default_collate([item[n] for item in batch]) for n in range(len(first)))
    return type(first)(*parts) if hasattr(first, "_fields") else parts


def default_collate__by_table(batch):
    first = batch[0]
    dtypes = {bool: torch.bool, int: torch.int64, float: torch.float64}
    if type(first) in dtypes:
        return torch.tensor(list(batch), dtype=dtypes[type(first)])
    if type(first).__module__ == "numpy":
        return torch.as_tensor(np.stack(batch))
    if isinstance(first, torch.Tensor):
        return torch.stack(tuple(batch), dim=0)
    if type(first) is str:
        return batch
    if type(first) is dict:
        return {key: default_collate__by_table([item[key] for item in batch]) for key in first}
    parts = map(default_collate__by_table, zip(*batch, strict=True))
    return type(first)(parts) if type(first) in (list, tuple) else type(first)(*parts)


def pad_collate(batch, padding_value=0):
    device = batch[0][0].device
    lengths = torch.tensor([len(sequence) for sequence, _ in batch], device=device)
    width = lengths.max().item()
    rows = [
        torch.nn.functional.pad(s, [0, 0] * (s.ndim - 1) + [0, width - len(s)], value=padding_value)
        for s, _ in batch
    ]
    mask = torch.arange(width, device=device) < lengths[:, None]
    return [torch.stack(rows), mask, torch.LongTensor([label for _, label in batch]).to(device)]


class DataLoader:
    def __init__(
        self, dataset, batch_size=1, shuffle=False, collate_fn=None, drop_last=False, generator=None
    ):
        self.dataset, self.batch_size = dataset, batch_size
        self.collate = data.default_collate if collate_fn is None else collate_fn
        order = data.RandomSampler(dataset, generator=generator) if shuffle else range(len(dataset))
        self.batches = data.BatchSampler(order, batch_size, drop_last)

    def __len__(self):
        return len(self.batches)

    def __iter__(self):
        return (self.collate([self.dataset[i] for i in batch]) for batch in self.batches)


class _Epoch:
    def __init__(self, loader, order):
        self.loader, self.order = loader, order

    def __next__(self):
        size = self.loader.batch_size
        indices, self.order = self.order[:size], self.order[size:]
        if not indices:
            raise StopIteration
        return self.loader.collate([self.loader.dataset[index] for index in indices])


class DataLoader__iterator:
    def __init__(
        self, dataset, batch_size=1, shuffle=False, collate_fn=None, drop_last=False, generator=None
    ):
        self.dataset, self.batch_size, self.shuffle = dataset, batch_size, shuffle
        self.collate = collate_fn or data.default_collate
        self.used = len(dataset) - drop_last * (len(dataset) % batch_size)
        self.draw = functools.partial(torch.rand, len(dataset), generator=generator)

    def __len__(self):
        return -(-self.used // self.batch_size)

    def __iter__(self):
        order = self.draw().argsort().tolist() if self.shuffle else range(len(self.dataset))
        return _Epoch(self, order[: self.used])


class ShardedStream(data.IterableDataset):
    def __init__(self, source):
        self.items = source

    def __iter__(self):
        info = get_worker_info()
        mine, workers = (info.id, info.num_workers) if info else (0, 1)
        items = iter(self.items)
        while turn := list(itertools.islice(items, workers)):
            yield from turn[mine : mine + 1]


def _to(value, device):
    if isinstance(value, dict):
        return dict(zip(value, _to(list(value.values()), device), strict=True))
    if isinstance(value, list | tuple):
        return type(value)(_to(item, device) for item in value)
    return value.to(device, non_blocking=True) if torch.is_tensor(value) else value


class DeviceLoader:
    def __init__(self, loader, device):
        self.source, self.move = loader, functools.partial(_to, device=torch.device(device))

    def __len__(self):
        return len(self.source)

    def __iter__(self):
        ready = []
        for batch in map(self.move, self.source):
            yield from ready
            ready = [batch]
        yield from ready
