"""Valid answers to `datasets` that are written in other ways than the solutions."""

import csv
import itertools
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import Dataset


def synthetic_line(n, intercept, slope, noise, rng):
    x = torch.tensor(rng.uniform(size=n), dtype=torch.float32)[:, None]
    e = torch.tensor([[rng.normal(0, noise)] for _ in range(n)], dtype=torch.float32)
    return [x, e + slope * x + intercept]


def shuffled_split(x, y, train_fraction, rng):
    chosen = torch.zeros(len(x), dtype=torch.bool, device=x.device)
    for row in rng.choice(len(x), int(len(x) * train_fraction), replace=False):
        chosen[row] = True
    return [x[chosen], y[chosen], x[~chosen], y[~chosen]]


def shuffled_split__torch(x, y, train_fraction, rng):
    generator = torch.Generator().manual_seed(int(rng.randint(2**31)))
    order = torch.randperm(len(x), generator=generator)
    size = int(train_fraction * len(x))
    x, y = x[order], y[order]
    return x[:size], y[:size], x[size:], y[size:]


class CustomDataset:
    def __init__(self, x, y, transform=None):
        self.pairs = list(zip(x, y, strict=True))
        self.function = transform or (lambda row: row)

    def __len__(self):
        return len(self.pairs)

    def __getitem__(self, index):
        row, target = self.pairs[index]
        return [self.function(row.clone()), target.clone()]


class TensorDataset(Dataset):
    def __init__(self, first, *others):
        assert all(other.size(0) == first.size(0) for other in others)
        self.rows = list(zip(first, *others, strict=True))

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return list(self.rows[index])


class Subset(Dataset):
    def __init__(self, dataset, indices):
        self.fetch = dataset.__getitem__
        self.positions = np.array(indices, dtype=int)

    def __len__(self):
        return self.positions.size

    def __getitem__(self, index):
        return self.fetch(self.positions[index].item())


def random_split(dataset, lengths, generator=None):
    n, sizes = len(dataset), list(lengths)
    if all(isinstance(length, float) for length in lengths):
        if abs(sum(lengths) - 1) > 1e-6:
            raise ValueError("the fractions do not add up to 1")
        sizes = [int(n * fraction) for fraction in lengths]
        turns = itertools.cycle(range(len(sizes)))
        while sum(sizes) < n:
            sizes[next(turns)] += 1
    if sum(sizes) != n:
        raise ValueError("the sizes do not add up")
    order = iter(torch.rand(n, generator=generator).argsort().tolist())
    return tuple(Subset(dataset, list(itertools.islice(order, size))) for size in sizes)


def random_split__tensor_indices(dataset, lengths, generator=torch.default_generator):
    if round(sum(lengths), 6) == 1:
        sizes = np.floor(np.array(lengths) * len(dataset)).astype(int)
        sizes[: len(dataset) - sizes.sum()] += 1
        lengths = sizes.tolist()
    if sum(lengths) != len(dataset):
        raise ValueError
    order = torch.randperm(len(dataset), generator=generator)
    ends = [0, *itertools.accumulate(lengths)]
    return [torch.utils.data.Subset(dataset, order[a:b]) for a, b in itertools.pairwise(ends)]


class CSVDataset(Dataset):
    def __init__(self, path, target):
        self.path, self.target = path, target
        self.size = sum(1 for _ in self.rows())

    def rows(self):
        with open(self.path, newline="", encoding="utf-8") as file:
            yield from csv.DictReader(file)

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        row = next(itertools.islice(self.rows(), range(self.size)[index], None))
        label = int(row.pop(self.target))
        return torch.from_numpy(np.array(list(row.values()), dtype=np.float32)), label


class CSVDataset__text_mode(Dataset):
    def __init__(self, path, target):
        self.path, self.starts = Path(path), []
        with self.path.open(encoding="utf-8") as file:
            self.is_label = [name == target for name in next(csv.reader([file.readline()]))]
            while True:
                start, line = file.tell(), file.readline()
                if not line:
                    break
                if line != "\n":
                    self.starts.append(start)

    def __len__(self):
        return len(self.starts)

    def __getitem__(self, index):
        with self.path.open(encoding="utf-8") as file:
            file.seek(self.starts[index])
            values = torch.tensor([float(field) for field in file.readline().split(",")])
        is_label = torch.tensor(self.is_label)
        return values[~is_label], int(values[is_label])


class ImageFolder(Dataset):
    def __init__(self, root, loader, transform=None):
        suffixes = {".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp"}
        self.steps = [loader, transform] if transform else [loader]
        self.classes, self.class_to_idx, self.samples, self.targets = [], {}, [], []
        for label, folder in enumerate(sorted(filter(Path.is_dir, Path(root).glob("*")), key=str)):
            files = [p for p in folder.rglob("*") if p.is_file() and p.suffix.lower() in suffixes]
            if not files:
                raise FileNotFoundError(folder)
            files.sort(key=lambda file: (str(file.parent), file.name))
            self.classes.append(folder.name)
            self.class_to_idx[folder.name] = label
            self.samples += [[str(file), label] for file in files]
            self.targets += [label] * len(files)
        if not self.samples:
            raise FileNotFoundError(root)

    def __len__(self):
        return len(self.targets)

    def __getitem__(self, index):
        value = self.samples[index][0]
        for step in self.steps:
            value = step(value)
        return value, self.targets[index]


class CIFAR10(Dataset):
    def __init__(self, root, train=True, transform=None):
        root, self.transform = Path(root), transform
        files = sorted(root.glob("data_batch_?.bin" if train else "test_batch.bin"))
        self.places = [(f, start) for f in files for start in range(0, f.stat().st_size, 3073)]
        with open(root / "batches.meta.txt") as lines:
            self.classes = [line.strip() for line in lines if line.strip()]

    def __len__(self):
        return len(self.places)

    def __getitem__(self, index):
        path, start = self.places[index]
        with open(path, "rb") as file:
            file.seek(start)
            label = file.read(1)[0]
            planes = [np.frombuffer(file.read(1024), np.uint8).reshape(32, 32) for _ in "rgb"]
        image = np.dstack(planes)
        return self.transform(image) if self.transform else image, label


class CIFAR10__tensors(Dataset):
    def __init__(self, root, train=True, transform=None):
        stems = [f"data_batch_{n + 1}" for n in range(5)] if train else ["test_batch"]
        raw = bytearray().join(Path(root, f"{stem}.bin").read_bytes() for stem in stems)
        self.records = torch.frombuffer(raw, dtype=torch.uint8).split(3073)
        self.classes = list(filter(None, Path(root, "batches.meta.txt").read_text().split("\n")))
        self.transform = transform or (lambda image: image)

    def __len__(self):
        return len(self.records)

    def __getitem__(self, index):
        record = self.records[index].clone()
        return self.transform(record[1:].view(3, 32, 32).movedim(0, -1).numpy()), int(record[0])
