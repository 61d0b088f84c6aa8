from functools import partial

import numpy as np
import pytest
import torch

from support.datasets import (
    Shelf,
    batches,
    cifar_folder,
    contents,
    csv_file,
    distinct,
    first_half,
    image_folder,
    image_tree,
    line,
    read_image,
    split_choice,
    split_parts,
    split_rows,
    transformed_over_time,
)


@pytest.mark.task("synthetic_line")
@pytest.mark.cpu_only
def test_line_points(compare, case):
    """The points follow the formula, as float32 columns."""
    compare(partial(line, case, 5, 1.0, -3.0, 0.5))


@pytest.mark.task("synthetic_line")
@pytest.mark.cpu_only
def test_line_fit(observe):
    """With seed 7, least squares on 80 of 100 points finds the known line."""

    def scenario(synthetic_line):
        rng = np.random.RandomState(7)
        x, y = synthetic_line(100, 2, 5, 0.2, rng)
        return x, y, rng.permutation(100)[:80]

    x, y, chosen = observe(scenario)
    assert np.shape(x) == np.shape(y) == (100, 1), "x and y must both have the shape (n, 1)."
    x, y = (np.array(column.tolist())[chosen, 0] for column in (x, y))
    assert np.allclose(y.mean() - 5.10697899 * x.mean(), 1.94426643, atol=1e-4), (
        "The line has the wrong height. Draw all of x, then all of the noise, and nothing else."
    )
    assert np.allclose(np.polyfit(x, y, 1)[0], 5.10697899, atol=1e-4), "The slope is wrong."


@pytest.mark.task("shuffled_split")
@pytest.mark.parametrize(("n", "fraction"), [(20, 0.8), (23, 0.25)])
def test_split_rows(compare, case, n, fraction):
    """Every row lands in one part, with its own target."""
    compare(partial(split_rows, case, n, fraction))


@pytest.mark.task("shuffled_split")
def test_split_choice(compare, case):
    """The seed of `rng` decides which rows are for training."""
    compare(partial(split_choice, case))


@pytest.mark.task("CustomDataset")
def test_custom_items(compare, case):
    """There is an item for each row."""
    compare(lambda CustomDataset: contents(CustomDataset(case.randn(5, 3), case.randint(9, 5))))


@pytest.mark.task("CustomDataset")
def test_custom_transform(compare, case):
    """A transform that works in place starts from the original row every time."""

    def scenario(CustomDataset):
        x, y = case.randn(3, 2).clone(), case.randn(3)
        yield from transformed_over_time(lambda transform: CustomDataset(x, y, transform=transform))
        yield "x afterwards", x

    compare(scenario)


@pytest.mark.task("TensorDataset")
@pytest.mark.parametrize("shapes", [[(5, 3), (5,)], [(4, 2)], [(2,), (2, 3), (2, 1, 4)]], ids=str)
def test_tensor_items(compare, case, shapes):
    """An item is a tuple with one row of each tensor."""
    compare(lambda TensorDataset: contents(TensorDataset(*(case.randn(*s) for s in shapes))))


@pytest.mark.task("TensorDataset")
def test_tensor_mismatch(compare, case):
    """Tensors are refused if they differ in their number of rows, and only then."""

    def scenario(TensorDataset):
        error = case.raised(lambda: TensorDataset(case.randn(4, 2), case.randn(3, 2)))
        return {
            "what 4 and 3 rows raise": error.replace("AssertionError", "ValueError"),
            "length with 4 and 4 rows": len(TensorDataset(case.randn(4, 2), case.randn(4, 3))),
        }

    compare(scenario)


@pytest.mark.task("Subset")
@pytest.mark.cpu_only
def test_subset_items(compare):
    """The items come in the order of the indices."""
    compare(lambda Subset: contents(Subset(Shelf(7), [5, 0, 3])))


@pytest.mark.task("Subset")
@pytest.mark.cpu_only
def test_subset_fetches_late(compare):
    """An item is fetched only when it is asked for."""

    def scenario(Subset):
        shelf = Shelf(6)
        subset = Subset(shelf, [1, 2, 4])
        yield "fetched by the constructor", shelf.fetched
        yield "subset[2]", subset[2]
        yield "fetched after subset[2]", shelf.fetched

    compare(scenario)


@pytest.mark.task("random_split")
@pytest.mark.cpu_only
@pytest.mark.parametrize(("n", "lengths"), [(30, [17, 4, 9]), (31, [0.25, 0.25, 0.5])], ids=str)
def test_random_split_parts(compare, n, lengths):
    """The parts have the right sizes, and hold every item once."""
    compare(partial(split_parts, n, lengths))


@pytest.mark.task("random_split")
@pytest.mark.cpu_only
def test_random_split_generator(compare):
    """The generator's seed decides the split."""

    def scenario(random_split):
        def splits(*seeds):
            generators = [torch.Generator().manual_seed(seed) for seed in seeds]
            return distinct(first_half(random_split, generator=g) for g in generators)

        return {
            "different splits from three seeds": splits(1, 2, 3),
            "different splits from one seed, used three times": splits(1, 1, 1),
        }

    compare(scenario)


@pytest.mark.task("CSVDataset")
@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "text", ["kind,a,b\n1,0.5,-2\n0,12.25,3e2\n", "a,b,kind\n0.5,-2,1\n\n7,8,0\n12.25,3e2,4\n\n"]
)
def test_csv_items(compare, case, text):
    """Each row gives its features and its label."""
    compare(lambda CSVDataset: contents(CSVDataset(csv_file(case, text), target="kind")))


@pytest.mark.task("CSVDataset")
@pytest.mark.cpu_only
def test_csv_reads_late(compare, case):
    """A row is read from the file when it is asked for."""

    def scenario(CSVDataset):
        path = csv_file(case, "y,a\n0,1.5\n1,2.5\n")
        dataset = CSVDataset(path, target="y")
        path.write_bytes(b"y,a\n0,1.5\n3,7.5\n")
        return {"dataset[1] after its digits were overwritten": dataset[1]}

    compare(scenario)


@pytest.mark.task("ImageFolder")
@pytest.mark.cpu_only
def test_image_classes(compare, case):
    """Classes and files are sorted, and labels count from 0."""
    animals = ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen"]
    names = [f"{animal}/a.png" for animal in animals] + [f"cat/{c}.jpg" for c in "bcdefg"]
    compare(partial(image_folder, case, names))


@pytest.mark.task("ImageFolder")
@pytest.mark.cpu_only
@pytest.mark.parametrize("extra", ["cat/z.JPG", "cat/notes.txt", "README.md", "cat/old/a.png"])
def test_image_files(compare, case, extra):
    """Every image is found, and nothing else."""
    compare(partial(image_folder, case, ["cat/b.png", extra]))


@pytest.mark.task("ImageFolder")
@pytest.mark.cpu_only
def test_image_transform(compare, case):
    """The transform gets what the loader returns."""

    def scenario(ImageFolder):
        root = image_tree(case, ["cat/a.png"])
        return contents(ImageFolder(root, loader=read_image, transform=str.upper))

    compare(scenario)


@pytest.mark.task("CIFAR10")
@pytest.mark.cpu_only
def test_cifar_training_set(compare, case):
    """The training set has the records of all five files, and the class names."""

    def scenario(CIFAR10):
        dataset = CIFAR10(cifar_folder(case))
        return {**contents(dataset), "classes": dataset.classes}

    compare(scenario)


@pytest.mark.task("CIFAR10")
@pytest.mark.cpu_only
def test_cifar_test_set(compare, case):
    """A DataLoader makes batches of the test set, with int64 labels."""
    compare(lambda CIFAR10: batches(CIFAR10(cifar_folder(case), train=False), 2))


@pytest.mark.task("CIFAR10")
@pytest.mark.cpu_only
def test_cifar_transform(compare, case):
    """A transform that works in place starts from the original image every time."""

    def scenario(CIFAR10):
        root = cifar_folder(case)
        yield from transformed_over_time(lambda transform: CIFAR10(root, transform=transform))

    compare(scenario)
