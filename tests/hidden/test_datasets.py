import copy
from functools import partial

import pytest
import torch

from support.datasets import (
    Shelf,
    batches,
    cifar_folder,
    contents,
    csv_file,
    distinct,
    edges,
    first_half,
    image_folder,
    image_tree,
    items,
    line,
    read_image,
    split_choice,
    split_parts,
    split_rows,
    training_rows,
    transformed_over_time,
)


def random_table(case, columns, target, end="\n"):
    def field(column):
        if column == target:
            return str(case.rng.randint(200))
        return f"{case.rng.normal(scale=50):.{case.rng.randint(4)}f}"

    rows = [[field(column) for column in columns] for _ in range(case.rng.randint(5, 9))]
    return end.join(",".join(row) for row in [columns, *rows])


@pytest.mark.task("synthetic_line")
@pytest.mark.cpu_only
@pytest.mark.parametrize(("n", "noise"), [(37, 2.5), (1, 0.3), (6, 0)])
def test_line_points(compare, case, n, noise):
    """The points follow the formula for other lines, sizes and amounts of noise."""
    compare(partial(line, case, n, *case.rng.uniform(-4, 4, 2).tolist(), noise))


@pytest.mark.task("synthetic_line")
@pytest.mark.cpu_only
def test_line_stream(compare, case):
    """A second call carries on where the first one left `rng`."""

    def scenario(synthetic_line):
        for call in ("first", "second"):
            yield f"{call} call", line(case, 7, -1, 2, 0.7, synthetic_line)

    compare(scenario)


@pytest.mark.task("shuffled_split")
@pytest.mark.parametrize("fraction", [0.0, 0.55, 1.0])
def test_split_rows(compare, case, fraction):
    """Every row lands in one part, also when a part is empty."""
    compare(partial(split_rows, case, case.rng.choice([23, 29, 43]).item(), fraction))


@pytest.mark.task("shuffled_split")
def test_split_pairs(observe, case):
    """Inputs and targets with more axes keep their shapes and stay paired."""

    def scenario(shuffled_split):
        x = case.randn(21, 2, 1, 3, dtype=torch.float32)
        return x.clone(), shuffled_split(x, x[:, 0, :, 1].double(), 0.7, case.rng)

    x, parts = observe(scenario)
    shapes = [getattr(part, "shape", None) for part in parts or []]
    assert shapes == [(14, 2, 1, 3), (14, 1), (7, 2, 1, 3), (7, 1)], "The parts have wrong shapes."
    xs, ys = torch.cat(parts[::2]), torch.cat(parts[1::2])
    assert (xs.dtype, ys.dtype) == (torch.float32, torch.float64), "Keep each input's dtype."
    assert sorted(xs.tolist()) == sorted(x.tolist()), "Every row must be in exactly one part."
    assert ys.tolist() == xs[:, 0, :, 1].tolist(), "Use the same order for x and for y."


@pytest.mark.task("shuffled_split")
def test_split_choice(compare, case):
    """The split depends on the state of `rng`, and on nothing else."""

    def scenario(shuffled_split):
        again = [training_rows(case, shuffled_split, case.rng) for _ in range(3)]
        choice = split_choice(case, shuffled_split)
        return {**choice, "different training sets from one rng, used three times": distinct(again)}

    compare(scenario)


@pytest.mark.task("CustomDataset")
def test_custom_edges(compare, case):
    """Indexing works as it does for a list."""

    def scenario(CustomDataset):
        n = case.rng.randint(3, 9)
        return edges(case, CustomDataset(case.randn(n, 2, 1), case.randn(n, 1)))

    compare(scenario)


@pytest.mark.task("CustomDataset")
def test_custom_batches(compare, case):
    """A DataLoader makes batches of the transformed inputs and the untouched targets."""

    def scenario(CustomDataset):
        x, y = case.randn(7, 2, 3, dtype=torch.float32), case.randint(9, 7)
        return batches(CustomDataset(x, y, transform=lambda row: row.T.cumsum(0)), 3)

    compare(scenario)


@pytest.mark.task("CustomDataset")
def test_custom_transform(compare, case):
    """The transform runs on every access, and cannot change the stored data."""

    def scenario(CustomDataset):
        x, y = case.randint(50, 4), case.randn(4, 2)
        yield from transformed_over_time(lambda transform: CustomDataset(x, y, transform=transform))

    compare(scenario)


@pytest.mark.task("TensorDataset")
def test_tensor_edges(compare, case):
    """Indexing works as it does for a list."""
    compare(lambda TensorDataset: edges(case, TensorDataset(case.randn(case.rng.randint(2, 9), 1))))


@pytest.mark.task("TensorDataset")
def test_tensor_batches(compare, case):
    """A DataLoader makes batches that keep each tensor's dtype and axes."""

    def scenario(TensorDataset):
        tensors = case.randn(2, 7).T, case.randint(9, 7), case.randn(7, 1, 3), case.randn(7) > 0
        return batches(TensorDataset(*tensors), 3)

    compare(scenario)


@pytest.mark.task("TensorDataset")
def test_tensor_sharing(compare, case):
    """The tensors are not copied."""

    def scenario(TensorDataset):
        x = case.randn(3, 2).clone()
        dataset = TensorDataset(x, case.randn(3))
        x.mul_(2)
        return contents(dataset)

    compare(scenario)


@pytest.mark.task("TensorDataset")
def test_tensor_mismatch(compare, case):
    """A tensor with another number of rows is refused, wherever it stands."""

    def scenario(TensorDataset):
        for rows in [(3, 3, 3), (3, 3, 4), (3, 1, 3), (5, 3, 3)]:
            error = case.raised(partial(TensorDataset, *(case.randn(n, 2) for n in rows)))
            yield f"what {rows} rows raise", error.replace("AssertionError", "ValueError")
        yield "length without rows", len(TensorDataset(case.randn(0, 2), case.randn(0)))

    compare(scenario)


@pytest.mark.task("Subset")
@pytest.mark.cpu_only
def test_subset_repeats(compare, case):
    """Indices may repeat, and every access fetches afresh."""

    def scenario(Subset):
        shelf = Shelf(5)
        subset = Subset(shelf, case.rng.randint(5, size=9).tolist())
        return {"first pass": items(subset), "second pass": items(subset), "fetched": shelf.fetched}

    compare(scenario)


@pytest.mark.task("Subset")
@pytest.mark.cpu_only
def test_subset_edges(compare, case):
    """Indexing works as it does for a list, also in a subset of a subset."""

    def scenario(Subset):
        inner = Subset(Shelf(20), case.rng.permutation(20)[:11].tolist())
        return {**edges(case, Subset(inner, range(9, 2, -2))), "empty": contents(Subset(inner, []))}

    compare(scenario)


@pytest.mark.task("Subset")
def test_subset_batches(compare, case):
    """A DataLoader makes batches of a subset of torch's own dataset."""

    def scenario(Subset):
        whole = torch.utils.data.TensorDataset(case.randn(9, 2), case.randint(5, 9))
        return batches(Subset(whole, case.rng.permutation(9)[:5].tolist()), 2)

    compare(scenario)


@pytest.mark.task("random_split")
@pytest.mark.cpu_only
@pytest.mark.parametrize("lengths", [[0.7, 0.2, 0.1], [0.02, 0.13, 0.29, 0.56], [9, 0, 13, 7]])
def test_random_split_parts(compare, lengths):
    """Sizes and fractions give the right parts, and the list of them is left alone."""

    def scenario(random_split):
        given = list(lengths)
        return {**split_parts(29, given, random_split), "lengths afterwards": given}

    compare(scenario)


@pytest.mark.task("random_split")
@pytest.mark.cpu_only
def test_random_split_refusal(compare, case):
    """Lengths that do not add up are refused."""

    def scenario(random_split):
        for lengths in ([6, 3], [6, 5], [0.5, 0.3], [0.7, 0.5], [1, 1]):
            yield f"what {lengths} raises", case.raised(partial(random_split, Shelf(10), lengths))
        yield "a split that adds up", split_parts(10, (6, 4), random_split)

    compare(scenario)


@pytest.mark.task("random_split")
@pytest.mark.cpu_only
def test_random_split_fetches_late(compare, case):
    """Splitting fetches nothing, and indexing a part fetches one item."""

    def scenario(random_split):
        shelf = Shelf(case.rng.randint(8, 20))
        parts = random_split(shelf, [0.5, 0.5])
        yield "items fetched by the split", len(shelf.fetched)
        parts[1][0], parts[1][0]
        yield "items fetched by two accesses", len(shelf.fetched)

    compare(scenario)


@pytest.mark.task("random_split")
@pytest.mark.cpu_only
def test_random_split_seeds(compare, case):
    """The split follows the given generator, or else torch's global one."""

    def scenario(random_split):
        seed = case.rng.randint(1000)
        for name, generator in [("own", torch.Generator()), ("global", torch.default_generator)]:
            options = {"generator": generator} if name == "own" else {}
            runs = []
            for _ in range(2):
                generator.manual_seed(seed)
                runs.append([first_half(random_split, **options) for _ in range(3)])
            yield f"{name} generator, different splits among three in a row", distinct(runs[0])
            yield f"{name} generator, different runs from one seed", distinct(runs)

    compare(scenario)


@pytest.mark.task("CSVDataset")
@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("columns", "end"), [(["größe", "y2", "y", "温度"], "\n"), (["a", "y"], "\r\n")], ids=["a", "b"]
)
def test_csv_formats(compare, case, columns, end):
    """Every form of file that the docstring allows is read."""

    def scenario(CSVDataset):
        text = random_table(case, columns, "y", end).replace(end, end * 2, 2)
        return contents(CSVDataset(str(csv_file(case, text)), target="y"))

    compare(scenario)


@pytest.mark.task("CSVDataset")
@pytest.mark.cpu_only
def test_csv_edges(compare, case):
    """Indexing works as it does for a list, and a file may have no rows."""

    def scenario(CSVDataset):
        path = csv_file(case, random_table(case, ["a", "y", "b"], "y") + "\n\n")
        empty = CSVDataset(csv_file(case, "a,y\n"), target="y")
        return {**edges(case, CSVDataset(path, target="y")), "length without rows": len(empty)}

    compare(scenario)


@pytest.mark.task("CSVDataset")
@pytest.mark.cpu_only
def test_csv_reads_late(compare, case):
    """No value is remembered from one access to the next."""

    def scenario(CSVDataset):
        text = random_table(case, ["y", "a", "b"], "y")
        path = csv_file(case, text)
        dataset = CSVDataset(path, target="y")
        yield "at first", contents(dataset)
        path.write_bytes(text.translate(str.maketrans("123456789", "234567891")).encode())
        yield "after the digits were overwritten", contents(dataset)

    compare(scenario)


@pytest.mark.task("CSVDataset")
@pytest.mark.cpu_only
def test_csv_batches(compare, case):
    """The dataset holds no open file, so a copy of it works in a DataLoader."""

    def scenario(CSVDataset):
        dataset = CSVDataset(csv_file(case, "a,y,b\n1,0,2\n3,1,4\n5,0,6\n"), target="y")
        return {"dataset[2]": dataset[2], **batches(copy.deepcopy(dataset), 2)}

    compare(scenario)


@pytest.mark.task("ImageFolder")
@pytest.mark.cpu_only
def test_image_order(compare, case):
    """Classes, folders and files are sorted as strings."""
    classes = ["10", "9", "Zebra", "ant", "sea lion", f"class{case.rng.randint(100)}"]
    files = ["10.png", "9.png", "Z.png", "z.png", "b/y.png", "b/deep/a.png", "c/x.png", "a/w.png"]
    names = [f"{name}/m.png" for name in classes] + [f"ant/{file}" for file in files]
    compare(partial(image_folder, case, names))


@pytest.mark.task("ImageFolder")
@pytest.mark.cpu_only
def test_image_extensions(compare, case):
    """Exactly the files with an image extension count."""
    endings = [".jpg", ".JPEG", ".Png", ".ppm", ".BMP", ".pgm", ".tif", ".tiFF", ".webp", ".v2.jpg"]
    endings += [".gif", ".png.txt", "png"]
    names = [f"cat/{case.rng.randint(10)}{n}{ending}" for n, ending in enumerate(endings)]
    compare(partial(image_folder, case, [*names, "stray.png", "dog/album.jpg/a.png"]))


@pytest.mark.task("ImageFolder")
@pytest.mark.cpu_only
def test_image_loads_late(compare, case):
    """The loader and the transform run on every access, and at no other time."""

    def scenario(ImageFolder):
        root, loaded = str(image_tree(case, ["a/1.png", "b/1.png", "b/2.png"])), []

        def loader(path):
            loaded.append(read_image(path))
            return case.randn(2, 3).clone()

        yield from transformed_over_time(partial(ImageFolder, root, loader))
        yield "files loaded", loaded
        yield from batches(ImageFolder(root, loader), 2).items()

    compare(scenario)


@pytest.mark.task("ImageFolder")
@pytest.mark.cpu_only
def test_image_edges(compare, case):
    """Indexing works as it does for a list, and a folder without images is refused."""

    def scenario(ImageFolder):
        def folder(*names):
            return ImageFolder(image_tree(case, names), read_image)

        return {
            **edges(case, folder("a/1.png", "b/1.png", "b/2.png")),
            "what no class raises": case.raised(lambda: folder("1.png")),
            "what a class without images raises": case.raised(
                lambda: folder("a/1.png", "a/2.png", "b/1.txt")
            ),
        }

    compare(scenario)


@pytest.mark.task("CIFAR10")
@pytest.mark.cpu_only
@pytest.mark.parametrize("train", [True, False])
def test_cifar_records(compare, case, train):
    """Files of any size are read, and so are the class names."""

    def scenario(CIFAR10):
        root = cifar_folder(case, case.rng.randint(1, 4, size=6), "truck\nsea lion\nfrog")
        dataset = CIFAR10(str(root), train=train)
        return {**contents(dataset), "classes": dataset.classes}

    compare(scenario)


@pytest.mark.task("CIFAR10")
@pytest.mark.cpu_only
def test_cifar_edges(compare, case):
    """Indexing works as it does for a list."""
    compare(lambda CIFAR10: edges(case, CIFAR10(cifar_folder(case, (2, 1, 1, 1, 3, 1)))))


@pytest.mark.task("CIFAR10")
@pytest.mark.cpu_only
def test_cifar_epochs(compare, case):
    """Every epoch of a DataLoader gives the same batches, even if the transform works in place."""

    def transform(image):
        image //= 2
        return torch.tensor(image.mean(axis=1))

    def scenario(CIFAR10):
        dataset = CIFAR10(cifar_folder(case), transform=transform)
        for epoch in (1, 2):
            yield f"epoch {epoch}", batches(dataset, 3)

    compare(scenario)
