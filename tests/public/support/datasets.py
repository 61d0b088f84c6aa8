"""Scenarios and helpers that the public and the hidden checks of `datasets` share."""

from pathlib import Path

import numpy as np
import torch


class Shelf:
    """A dataset of strings that notes which of them are fetched."""

    def __init__(self, size):
        self.items = [f"item {n:03}" for n in range(size)]
        self.fetched = []

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        self.fetched.append(self.items[index])
        return self.items[index]


def items(dataset):
    return [dataset[i] for i in range(len(dataset))]


def contents(dataset):
    return {"length": len(dataset), "dataset": items(dataset)}


def batches(dataset, size):
    return {"batches of a DataLoader": list(torch.utils.data.DataLoader(dataset, batch_size=size))}


def edges(case, dataset):
    """What happens at the two ends of the valid indices."""
    n = len(dataset)
    return {
        "dataset[-1]": dataset[-1],
        "dataset[-len(dataset)]": dataset[-n],
        "what dataset[len(dataset)] raises": case.raised(lambda: dataset[n]),
        "what dataset[-len(dataset) - 1] raises": case.raised(lambda: dataset[-n - 1]),
    }


def distinct(results):
    return len({str(result) for result in results})


def transformed_over_time(make):
    """`make(transform)` is a dataset. The transform works in place, and differs on each call."""
    calls = []

    def transform(value):
        calls.append(value)
        value += len(calls)
        return value

    dataset = make(transform)
    yield "calls of the transform before any item is asked for", len(calls)
    for time in ("first", "second", "third"):
        yield f"dataset[1], the {time} time", dataset[1]


def line(case, n, intercept, slope, noise, synthetic_line):
    x, y = synthetic_line(n, intercept, slope, noise, case.rng)
    return {"x": x, "y": y}


def split_rows(case, n, fraction, shuffled_split):
    """Row `i` of `x` starts with `i`, and `y[i]` is `i`. Zeroed parts show all but values."""
    x = case.tensor([[i, -i, 0.5] for i in range(n)])
    y = case.tensor(range(n), dtype=torch.int64)
    x_train, y_train, x_val, y_val = shuffled_split(x, y, fraction, case.rng)
    parts = {"x_train": x_train, "y_train": y_train, "x_val": x_val, "y_val": y_val}
    xs, ys = x_train.tolist() + x_val.tolist(), y_train.tolist() + y_val.tolist()
    return {
        **{name: part * 0 for name, part in parts.items()},
        "all rows of x, sorted": sorted(xs),
        "all rows of y, sorted": sorted(ys),
        "whether x and y are still paired": xs == [[i, -i, 0.5] for i in ys],
    }


def training_rows(case, shuffled_split, rng):
    rows = case.tensor(range(60))
    return sorted(shuffled_split(rows, rows, 0.5, rng)[0].tolist())


def split_choice(case, shuffled_split):
    def choices(*seeds):
        return distinct(
            training_rows(case, shuffled_split, np.random.RandomState(s)) for s in seeds
        )

    seed = case.rng.randint(1000)
    return {
        "different training sets from three seeds": choices(seed, seed + 1, seed + 2),
        "different training sets from one seed, used three times": choices(seed, seed, seed),
    }


def split_parts(n, lengths, random_split):
    parts = random_split(Shelf(n), lengths)
    return {
        "sizes of the parts": [len(part) for part in parts],
        "the items of all parts, sorted": sorted(item for part in parts for item in items(part)),
    }


def first_half(random_split, **options):
    return sorted(items(random_split(Shelf(60), [30, 30], **options)[0]))


def csv_file(case, text):
    path = case.folder() / "table.csv"
    path.write_bytes(text.encode())
    return path


def image_tree(case, names):
    """Each file holds its own name in place of a picture."""
    root = case.folder()
    for name in case.rng.permutation(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
    return root


def read_image(path):
    return Path(path).read_text()


def image_folder(case, names, ImageFolder):
    root = image_tree(case, names)
    dataset = ImageFolder(root, read_image)
    yield "classes", dataset.classes
    yield "class_to_idx", dataset.class_to_idx
    yield "samples", [(str(p).replace(str(root), "root"), label) for p, label in dataset.samples]
    yield "targets", dataset.targets
    yield from contents(dataset).items()


def cifar_folder(case, sizes=(1, 1, 1, 1, 1, 2), names="plane\ncar\nbird\n\n"):
    """Random records. `sizes` says how many are in each training file, and in the test file."""
    root = case.folder()
    files = [*(f"data_batch_{n}.bin" for n in "12345"), "test_batch.bin"]
    for file, size in zip(files, sizes, strict=True):
        records = [bytes([case.rng.randint(10)]) + case.rng.bytes(3072) for _ in range(size)]
        (root / file).write_bytes(b"".join(records))
    (root / "batches.meta.txt").write_text(names)
    return root
