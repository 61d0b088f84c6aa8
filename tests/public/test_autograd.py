from functools import partial

import numpy as np
import pytest

from support import autograd as use


@pytest.mark.task("line_gradients")
@pytest.mark.cpu_only
@pytest.mark.parametrize(("x", "w", "b"), [(1.5, -4.0, 0.5), (3, 7, 2)])
def test_line_gradients(compare, x, w, b):
    """Gives the three derivatives as floats, for floats and for ints."""
    compare(lambda f: use.line(f, x, w, b))


@pytest.mark.task("gradient_of_mean")
@pytest.mark.parametrize("shape", [(2, 2), (3, 5)])
def test_gradient_of_mean(compare, case, shape):
    """Gives the gradient, and does not make x require grad."""
    compare(lambda f: use.mean_gradient(f, case.randn(*shape)))


@pytest.mark.task("gradient_of_mean")
def test_gradient_of_mean_of_used_leaf(compare, case):
    """Neither uses nor changes a gradient that x already has."""
    compare(lambda f: use.mean_gradient(f, use.used(case, 3)))


@pytest.mark.task("leaf_parameter")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_leaf_parameter_trains(compare, case, dtype):
    """Gives a float32 tensor that receives a gradient and has its own memory."""
    compare(partial(use.trained_leaf, case=case, dtype=dtype))


@pytest.mark.task("leaf_parameter")
@pytest.mark.cpu_only
def test_leaf_parameter_on_meta(compare):
    """Gives a leaf on a device other than the cpu."""
    compare(lambda f: use.new_leaf(f, np.ones((2, 3), dtype="float32"), "meta"))


@pytest.mark.task("doubling_vjp")
def test_doubling_vjp(compare, case):
    """Doubles up to the default limit, and sends v backward."""
    compare(lambda f: use.doubled(f, case, case.randn(3)))


@pytest.mark.task("doubling_vjp")
@pytest.mark.parametrize("limit", [1, 25, 35])
def test_doubling_vjp_limit(compare, case, limit):
    """Doubles [3, 4] at least once, and then until its norm reaches the limit."""
    compare(lambda f: use.doubled(f, case, case.tensor([3.0, 4.0]), limit=limit))


@pytest.mark.task("regression_gradients")
@pytest.mark.cpu_only
@pytest.mark.parametrize("shape", [(5,), (4, 1)])
def test_regression_gradients(compare, case, shape):
    """Gives both derivatives, for flat arrays and for columns."""
    compare(lambda f: use.regression(f, case, shape))


@pytest.mark.task("fit_line_numpy")
@pytest.mark.cpu_only
@pytest.mark.parametrize(("shape", "epochs"), [((5,), 1), ((5,), 3), ((8, 1), 10)])
def test_fit_line_numpy(compare, case, shape, epochs):
    """Arrives where gradient descent does."""
    compare(lambda f: use.regression(f, case, shape, lr=0.1, epochs=epochs))


@pytest.mark.task("sum_gradients")
def test_sum_gradients(compare, case):
    """Adds up the gradients of three batches."""
    compare(partial(use.summed, case=case, sizes=[[4, 4, 1]]))


@pytest.mark.task("sum_gradients")
def test_sum_gradients_twice(compare, case):
    """Starts from nothing on each call."""
    compare(partial(use.summed, case=case, sizes=[[2], [3, 2]]))


@pytest.mark.task("descend")
def test_descend(compare, case):
    """Moves each parameter against its gradient, and keeps the gradient."""
    compare(lambda f: use.descended(f, [use.used(case, 2, 3), use.used(case, 4)], lr=0.1))


@pytest.mark.task("descend")
def test_descend_without_gradient(compare, case):
    """Skips a parameter that has no gradient, and goes on to the next."""
    compare(lambda f: use.descended(f, [*case.parameters((2,)), use.used(case, 3)], lr=0.5))


@pytest.mark.task("fit_line_autograd")
@pytest.mark.parametrize(("shape", "epochs"), [((5,), [1]), ((6, 1), [4]), ((5,), [2, 2])])
def test_fit_line_autograd(compare, case, shape, epochs):
    """Updates a and b and returns the losses, also when called a second time."""

    def scenario(f):
        yield from use.fitted(f, case, shape, *case.parameters((1,), (1,)), lr=0.1, epochs=epochs)

    compare(scenario)


@pytest.mark.task("fit_line_autograd")
def test_fit_line_autograd_with_old_gradients(compare, case):
    """Ignores the gradients that a and b arrive with."""

    def scenario(f):
        a, b = use.used(case, 1), use.used(case, 1)
        yield from use.fitted(f, case, (4,), a, b, lr=0.1, epochs=[1])

    compare(scenario)


@pytest.mark.task("straight_through_round")
@pytest.mark.parametrize("values", [[0.3, 1.8, -2.6], [[0.5, 1.5], [2.5, -0.7]]])
def test_straight_through_round(compare, case, values):
    """Rounds as torch.round does, and passes the upstream gradient on."""
    compare(lambda f: use.forward_and_backward(f, case, x=case.tensor(values, requires_grad=True)))


@pytest.mark.draw("graph")
@pytest.mark.task("backward_graph")
def test_backward_graph_of_line(compare, case):
    """Finds the nodes of (w * x + b).sum(), where x needs no gradient."""

    def scenario(f):
        w, b = case.parameters((3,), (1,))
        return use.drawn(f((w * case.randn(3) + b).sum()))

    compare(scenario)


@pytest.mark.draw("graph")
@pytest.mark.task("backward_graph")
def test_backward_graph_of_square(compare, case):
    """Lists the node of x twice among the next nodes of x * x."""

    def scenario(f):
        x = case.randn(3, requires_grad=True)
        return use.drawn(f(x * x))

    compare(scenario)


@pytest.mark.draw("graph")
@pytest.mark.task("backward_graph")
def test_backward_graph_of_long_chain(compare, case):
    """Walks a chain of 1,500 operations."""

    def scenario(f):
        y = case.randn(2, requires_grad=True)
        for _ in range(1500):
            y = -y
        return use.drawn(f(y))

    compare(scenario)


@pytest.mark.task("finite_differences")
def test_finite_differences(compare, case):
    """Comes close to the true gradient with the default eps."""
    compare(lambda f: use.estimated(f, lambda t: t.sin().sum(), case.randn(4)), atol=1e-6)


@pytest.mark.task("finite_differences")
@pytest.mark.parametrize("requires_grad", [False, True])
def test_finite_differences_formula(compare, case, requires_grad):
    """Follows the formula for a large eps, when the elements of a matrix interact."""

    def scenario(f):
        x = case.randn(2, 3, requires_grad=requires_grad)
        return use.estimated(f, lambda t: t.sum() ** 3, x, eps=0.5)

    compare(scenario)


@pytest.mark.task("jacobian")
@pytest.mark.parametrize("outputs", [3, 2])
def test_jacobian_of_layer(compare, case, outputs):
    """Has a row for each output of tanh(w @ x), and leaves w.grad alone."""

    def scenario(f):
        w = case.randn(outputs, 3, requires_grad=True)
        return use.differentiated(f, lambda t: (w @ t).tanh(), case.randn(3), w=w)

    compare(scenario)


@pytest.mark.task("jacobian")
def test_jacobian_of_matrix(compare, case):
    """Has shape (2, 2, 2, 3) for x @ x.T, where x has shape (2, 3)."""
    compare(lambda f: use.differentiated(f, lambda t: t @ t.T, case.randn(2, 3)))


@pytest.mark.task("hvp")
@pytest.mark.parametrize("shape", [(4,), (2, 3)])
def test_hvp(compare, case, shape):
    """Gives the output and the product for a function whose elements interact."""
    compare(lambda f: use.curvature(f, case, lambda t: t.sin().sum() ** 2, case.randn(*shape)))


@pytest.mark.task("hvp")
@pytest.mark.parametrize("requires_grad", [False, True])
def test_hvp_of_linear_function(compare, case, requires_grad):
    """Gives zeros for w @ x, whether or not w requires grad."""

    def scenario(f):
        w = case.randn(3, requires_grad=requires_grad)
        return use.curvature(f, case, lambda t: w @ t, case.randn(3), w=w)

    compare(scenario)


@pytest.mark.task("Swish")
@pytest.mark.parametrize("shape", [(5,), (2, 3)])
def test_swish(compare, case, shape):
    """Gives the right output, and the right gradient under a random upstream gradient."""
    compare(lambda f: use.applied(f, case, x=case.randn(*shape, requires_grad=True)))


@pytest.mark.task("Swish")
def test_swish_far_out(compare, case):
    """Stays finite at -1000 and 1000."""
    compare(lambda f: use.applied(f, case, x=case.tensor([-1e3, 1.0, 1e3], requires_grad=True)))


@pytest.mark.task("Hypot")
@pytest.mark.parametrize("shapes", [[(4,), (4,)], [(2, 3), (3,)]])
def test_hypot(compare, case, shapes):
    """Gives the right output and both gradients, also when b is broadcast."""

    def scenario(f):
        a, b = case.parameters(*shapes)
        return use.applied(f, case, a=a, b=b)

    compare(scenario)


@pytest.mark.task("Hypot")
def test_hypot_near_origin(compare, case):
    """Has gradient 0 at the origin, and the exact gradient right next to it."""

    def scenario(f):
        a = case.tensor([0.0, 3e-12, 0.0], requires_grad=True)
        b = case.tensor([0.0, 4e-12, 2.0], requires_grad=True)
        return use.applied(f, case, a=a, b=b)

    compare(scenario)
