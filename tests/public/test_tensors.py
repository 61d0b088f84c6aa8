import pytest
import torch

from support.tensors import (
    Pair,
    averaging,
    following,
    gradients,
    moving,
    picking,
    values,
    writing,
    writing_back,
)

task = pytest.mark.task


@task("filled")
@pytest.mark.parametrize(("value", "dtype"), [(2.5, torch.float64), (7, torch.int32)])
def test_filled(compare, case, value, dtype):
    """Has the shape, the value and the dtype that were asked for."""
    compare(lambda filled: filled((2, 3), value, dtype, case.device))


@task("filled")
def test_filled_device(compare, case):
    """Is on the device that was asked for."""
    devices = case.device, "meta"
    compare(lambda filled: {f"on {d}": filled((4,), 1.5, torch.float32, d) for d in devices})


@task("add_new")
def test_add_new(compare, case):
    """Returns the sum, and leaves both inputs alone."""
    compare(values(case, (2, 3), (2, 3)))


@task("add_new")
def test_add_new_broadcasts(compare, case):
    """Adds a column and a row by broadcasting."""
    compare(values(case, (3, 1), (4,)))


@task("add_into")
def test_add_into(compare, case):
    """Overwrites `out` with the sum, and returns `out` itself."""

    def scenario(add_into):
        x, y, out = (case.randn(2, 3) for _ in range(3))
        return writing(lambda: add_into(x, y, out), out)

    compare(scenario)


@task("add_into")
def test_add_into_view(compare, case):
    """When `out` is a row of a matrix, the sum appears in the matrix."""

    def scenario(add_into):
        x, y, matrix = case.randn(3), case.randn(3), case.randn(2, 3)
        out = matrix[1]
        return writing(lambda: add_into(x, y, out), out, matrix=matrix)

    compare(scenario)


@task("add_into")
def test_add_into_second_input(compare, case):
    """Works when `out` is `y`."""

    def scenario(add_into):
        x, y = case.randn(4), case.randn(4)
        return writing(lambda: add_into(x, y, y), y)

    compare(scenario)


@task("add_in_place")
@pytest.mark.parametrize("options", [{}, {"alpha": -0.5}])
def test_add_in_place(compare, case, options):
    """Changes `x` and returns it, and leaves `y` alone."""

    def scenario(add_in_place):
        x, y = case.randn(2, 3), case.randn(2, 3)
        return writing(lambda: add_in_place(x, y, **options), x)

    compare(scenario)


@task("add_in_place")
def test_add_in_place_view(compare, case):
    """When `x` is a row of a matrix, the matrix changes."""

    def scenario(add_in_place):
        matrix, y = case.randn(2, 3), case.randn(3)
        x = matrix[0]
        return writing(lambda: add_in_place(x, y), x, matrix=matrix)

    compare(scenario)


@task("column")
@pytest.mark.parametrize("shape", [(4, 3), (1, 3)])
def test_column(compare, case, shape):
    """Has the column's values, with shape (rows,)."""
    compare(values(case, shape, j=1))


@task("column")
def test_column_is_a_view(compare, case):
    """Writing to the column changes the matrix."""
    compare(writing_back(lambda: case.randn(3, 3), 2))


@task("share_with_numpy")
@pytest.mark.cpu_only
def test_share_with_numpy(compare, case):
    """A change to the tensor shows in the array."""
    compare(following(lambda: case.randn(2, 3, dtype=torch.float32)))


@task("share_with_numpy")
@pytest.mark.cpu_only
def test_share_with_numpy_transposed(compare, case):
    """A change to the array shows in the tensor, also if that is a transpose."""
    compare(writing_back(lambda: case.randn(2, 3).T))


@task("share_with_torch")
@pytest.mark.cpu_only
def test_share_with_torch(compare, case):
    """A change to the array shows in the tensor."""
    compare(following(lambda: case.rng.rand(2, 3)))


@task("share_with_torch")
@pytest.mark.cpu_only
def test_share_with_torch_transposed(compare, case):
    """A change to the tensor shows in the array, also if that is a transpose."""
    compare(writing_back(lambda: case.rng.rand(2, 3).astype("float32").T))


@task("to_numpy")
def test_to_numpy_copies(compare, case):
    """The array keeps its values when the tensor changes afterwards."""
    compare(following(lambda: case.randn(2, 3)))


@task("to_numpy")
def test_to_numpy_requires_grad(compare, case):
    """Converts a tensor that requires grad, and leaves it requiring grad."""

    def scenario(to_numpy):
        x = case.randn(3, dtype=torch.float32, requires_grad=True)
        return {"result": to_numpy(x), "input afterwards": x}

    compare(scenario)


@task("to_numpy")
def test_to_numpy_bfloat16(compare, case):
    """bfloat16 becomes float32."""
    compare(values(case, (4,), dtype=torch.bfloat16))


@task("select_between")
def test_select_between(compare, case):
    """Selects the elements in the range, in reading order."""
    compare(values(case, (3, 5), low=-0.5, high=0.8))


@task("select_between")
def test_select_between_bounds(compare, case):
    """Includes `low` and leaves out `high`."""
    compare(lambda select: select(case.tensor([5, 1, 4, 2, 3, 6], dtype=torch.int64), 2, 5))


@task("residuals")
@pytest.mark.parametrize("n", [4, 1])
def test_residuals(compare, case, n):
    """Gives one residual for each example."""
    compare(values(case, (n, 1), (n,)))


@task("pixel_rows")
def test_pixel_rows(compare, case):
    """Each row holds the channels of one pixel, and pixels come in reading order."""
    compare(values(case, (2, 3, 4, 5)))


@task("pixel_rows")
def test_pixel_rows_crop(compare, case):
    """Works on a crop, whose elements are not adjacent in memory."""
    compare(lambda pixel_rows: pixel_rows(case.randn(2, 3, 4, 4)[:, :, 1:3, 1:3]))


@task("standardize")
@pytest.mark.parametrize(("shape", "dim"), [((4, 3), 0), ((4, 4), 1)])
def test_standardize(compare, case, shape, dim):
    """Standardises along the given axis."""
    compare(values(case, shape, dim=dim))


@task("standardize")
def test_standardize_eps(compare, case):
    """Follows the formula when `eps` is large, and so does its gradient."""
    compare(gradients(case, (5, 2), dim=0, eps=0.5))


@task("pick")
@pytest.mark.parametrize("shape", [(5, 3), (1, 4), (2, 3, 4)])
def test_pick(compare, case, shape):
    """Picks one score for each label, and only those scores get a gradient."""
    compare(picking(case, *shape))


@task("one_hot")
@pytest.mark.parametrize("options", [{"num_classes": 6}, {}])
def test_one_hot(compare, case, options):
    """Matches torch on a vector of labels."""
    compare(lambda one_hot: one_hot(case.tensor([3, 0, 1, 3, 0], dtype=torch.int64), **options))


@task("one_hot")
def test_one_hot_matrix(compare, case):
    """The classes go on a new last axis."""
    compare(lambda one_hot: one_hot(case.randint(4, 2, 3), num_classes=4))


@task("masked_mean")
def test_masked_mean(compare, case):
    """Averages the elements that count, and only they get a gradient."""
    compare(averaging(case, [[1, 1, 0, 1], [0, 1, 0, 0], [1, 0, 1, 0]], dim=1))


@task("masked_mean")
def test_masked_mean_of_nothing(compare, case):
    """The mean is 0 where nothing counts."""
    compare(averaging(case, [[1, 0, 1], [1, 0, 0]], dim=0))


@task("masked_mean")
def test_masked_mean_nan(compare, case):
    """NaN in the elements that do not count has no effect."""
    compare(averaging(case, [[1, 1, 0], [1, 0, 0]], dim=1, padding=torch.nan))


@task("pairwise_distances")
@pytest.mark.parametrize(("n", "m"), [(4, 2), (5, 5)])
def test_pairwise_distances(compare, case, n, m):
    """Matches torch.cdist, and so do its gradients."""
    compare(gradients(case, (n, 3), (m, 3)))


@task("pairwise_distances")
def test_pairwise_distances_to_self(compare, case):
    """Each point is at distance 0 from itself."""

    def scenario(pairwise_distances):
        points = case.randn(24, 7)
        return pairwise_distances(points, points)

    compare(scenario, atol=1e-5)


@task("softmax")
def test_softmax(compare, case):
    """Matches torch.softmax along the rows of a square matrix."""
    compare(values(case, (4, 4), dim=1))


@task("softmax")
def test_softmax_gradient(compare, case):
    """Matches torch.softmax along the first axis, and so does its gradient."""
    compare(gradients(case, (3, 5), dim=0))


@task("softmax")
def test_softmax_extremes(compare, case):
    """Is right when one row is near 1000 and another near -1000."""
    compare(lambda softmax: softmax(case.tensor([[1000, 1001, 999], [-1000, -1002, -999]]), dim=1))


@task("move_batch")
def test_move_batch(compare, case):
    """Moves the tensors in a dict, keeps their dtypes and leaves the original alone."""
    compare(moving(case, lambda tensor: {"x": tensor(2, 3), "y": tensor(2).long()}))


@task("move_batch")
def test_move_batch_nested(compare, case):
    """Reaches nested tensors, and passes other things through."""
    compare(moving(case, lambda tensor: [{"x": [tensor(2)], "name": "cat"}, (tensor(3), 4, None)]))


@task("move_batch")
def test_move_batch_named_tuple(compare, case):
    """A named tuple comes back as the same kind of named tuple."""
    compare(moving(case, lambda tensor: Pair(tensor(2, 3), tensor(2))))
