from functools import partial

import pytest
import torch

from support import autograd as use

KINDS = [((), torch.float64), ((7,), torch.float32), ((2, 1, 3), torch.float64)]


@pytest.mark.task("line_gradients")
@pytest.mark.cpu_only
@pytest.mark.parametrize("kinds", [(float, float, float), (int, int, int), (int, float, int)])
def test_line_gradients(compare, case, kinds):
    """Gives the derivatives at other points."""
    values = [kind(case.rng.uniform(-50, 50)) for kind in kinds]
    compare(lambda f: use.line(f, *values))


@pytest.mark.task("line_gradients")
@pytest.mark.cpu_only
def test_line_gradients_again(compare, case):
    """Carries nothing over from one call to the next."""
    compare(lambda f: [use.line(f, x, case.rng.uniform(1, 9), 0.0) for x in (0.0, -2.5, -2.5)])


@pytest.mark.task("gradient_of_mean")
@pytest.mark.parametrize(("shape", "dtype"), KINDS)
def test_gradient_of_mean(compare, case, shape, dtype):
    """Works for any shape and floating-point dtype."""
    compare(lambda f: use.mean_gradient(f, case.randn(*shape, dtype=dtype)))


@pytest.mark.task("gradient_of_mean")
def test_gradient_of_mean_inside_graph(compare, case):
    """Does not disturb a graph that x is part of."""

    def scenario(f):
        w = use.used(case, 3, 4)
        x = w.exp().T
        yield "the results of two calls", [f(x), f(x)]
        case.backward(x)
        yield "the caller's own gradient", w.grad

    compare(scenario)


@pytest.mark.task("leaf_parameter")
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_leaf_parameter_trains(compare, case, dtype):
    """Gives a trainable copy of any kind of array."""
    compare(partial(use.trained_leaf, case=case, dtype=dtype))


@pytest.mark.task("leaf_parameter")
def test_leaf_parameter_keeps_shape(compare, case):
    """Keeps the array's shape and values."""
    compare(lambda f: use.new_leaf(f, case.rng.randn(1, 4, 3).T, torch.device(case.device)))


@pytest.mark.task("leaf_parameter")
@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_leaf_parameter_on_meta(compare, case, dtype):
    """Gives a leaf on whichever device is asked for."""
    shape = case.rng.randint(1, 6, size=2)
    compare(lambda f: use.new_leaf(f, case.rng.randn(*shape).astype(dtype), torch.device("meta")))


@pytest.mark.task("doubling_vjp")
@pytest.mark.parametrize(("shape", "dtype"), [((), torch.float32), ((5, 7), torch.float64)])
def test_doubling_vjp(compare, case, shape, dtype):
    """Works for any shape and dtype, and leaves x as it is."""
    limit = case.rng.uniform(50, 5000)
    compare(lambda f: use.doubled(f, case, use.used(case, *shape, dtype=dtype), limit=limit))


@pytest.mark.task("doubling_vjp")
def test_doubling_vjp_stops(compare, case):
    """Stops at exactly the right moment."""
    starts = [[250.0, 0.0], [0.0, -249.9], [3000.0, 1.0], [1e-9, 0.0], [[200.0, 0], [0, -200.0]]]
    compare(lambda f: [use.doubled(f, case, case.tensor(start)) for start in starts])


@pytest.mark.task("regression_gradients")
@pytest.mark.cpu_only
@pytest.mark.parametrize("shape", [(1,), (1, 1), (13,), (31, 1)])
def test_regression_gradients(compare, case, shape):
    """Gives both derivatives for any number of points."""
    compare(lambda f: use.regression(f, case, shape), atol=1e-6)


@pytest.mark.task("fit_line_numpy")
@pytest.mark.cpu_only
@pytest.mark.parametrize(("shape", "epochs"), [((1,), [2]), ((13, 1), [7, 0]), ((40,), [300])])
def test_fit_line_numpy(compare, case, shape, epochs):
    """Follows gradient descent for any data, learning rate and number of epochs."""
    lr = case.rng.uniform(0.02, 0.08)
    compare(lambda f: [use.regression(f, case, shape, lr=lr, epochs=n) for n in epochs], atol=1e-6)


@pytest.mark.task("sum_gradients")
@pytest.mark.parametrize("container", [tuple, iter])
def test_sum_gradients(compare, case, container):
    """Gives the right sums call after call, however many batches come."""
    sizes = [[5, 1, 2, 7], [], [case.rng.randint(1, 9)]]
    compare(partial(use.summed, case=case, sizes=sizes, container=container))


@pytest.mark.task("sum_gradients")
def test_sum_gradients_of_some_parameters(compare, case):
    """Copes with losses that depend on only some of the parameters."""

    def scenario(f):
        params = [use.used(case, 2), use.used(case, 3), *case.parameters((), (4,))]
        f(lambda n: params[n].exp().sum(), params, [1, 2, 1])
        return use.gradients(params)

    compare(scenario)


@pytest.mark.task("descend")
@pytest.mark.parametrize("container", [tuple, iter])
def test_descend(compare, case, container):
    """Updates any collection of parameters, with and without gradients."""

    def scenario(f):
        params = [use.used(case, *shape, dtype=dtype) for shape, dtype in KINDS]
        params.insert(1, case.randn(3, requires_grad=True))
        return use.descended(f, params, case.rng.uniform(0.1, 2), container)

    compare(scenario)


@pytest.mark.task("descend")
def test_descend_trains_module(compare, case):
    """Trains a module over several steps."""

    def scenario(f):
        model = torch.nn.Linear(3, 2, device=case.device)
        model.weight, model.bias = case.parameters((2, 3), (2,))
        for step in range(1, 4):
            model.zero_grad()
            case.backward(model(case.randn(5, 3)).tanh())
            f(model.parameters(), lr=0.3)
            yield f"step {step}", dict(model.named_parameters())

    compare(scenario)


@pytest.mark.task("fit_line_autograd")
@pytest.mark.parametrize(
    ("shape", "parameter_shape", "dtype", "epochs"),
    [
        ((13,), (), torch.float64, [3, 0, 2]),
        ((7, 1), (1,), torch.float32, [5]),
        ((1, 1), (), torch.float64, [12]),
    ],
)
def test_fit_line_autograd(compare, case, shape, parameter_shape, dtype, epochs):
    """Follows gradient descent for any shapes and settings."""

    def scenario(f):
        a, b = case.parameters(parameter_shape, parameter_shape, dtype=dtype)
        yield from use.fitted(f, case, shape, a, b, lr=case.rng.uniform(0.02, 0.08), epochs=epochs)

    compare(scenario, atol=1e-5)


@pytest.mark.task("fit_line_autograd")
def test_fit_line_autograd_with_old_gradients(compare, case):
    """Ignores whatever .grad held before."""

    def scenario(f):
        a, b = use.used(case), use.used(case)
        yield from use.fitted(f, case, (9, 1), a, b, lr=0.2, epochs=[3])

    compare(scenario)


@pytest.mark.task("straight_through_round")
@pytest.mark.parametrize(("shape", "dtype"), KINDS)
def test_straight_through_round(compare, case, shape, dtype):
    """Rounds and passes the gradient on, for any shape and dtype."""

    def scenario(f):
        x = case.tensor(case.rng.uniform(-9, 9, shape), dtype=dtype, requires_grad=True)
        return use.forward_and_backward(f, case, x=x)

    compare(scenario)


@pytest.mark.task("straight_through_round")
def test_straight_through_round_inside_graph(compare, case):
    """Works in the middle of a computation, and on tensors that need no gradient."""

    def scenario(f):
        yield "without a gradient", f(case.randint(20, 9).double() - 9.5)
        w = case.randn(3, 4, requires_grad=True)
        rounded = f(4 * w.T)
        yield "rounded", rounded
        if isinstance(rounded, torch.Tensor):
            case.backward(rounded * rounded)
            yield "gradient", w.grad

    compare(scenario)


@pytest.mark.draw("graph")
@pytest.mark.task("backward_graph")
def test_backward_graph_of_network(compare, case):
    """Finds every node of a branching graph, and leaves the graph ready to run."""

    def scenario(f):
        size = case.rng.randint(2, 7)
        w, b = case.parameters((size, size), (size,))
        hidden = case.randn(2, size)
        for _ in range(case.rng.randint(2, 5)):
            hidden = hidden + (hidden @ w - b).tanh()
        first, second = hidden.unbind()
        loss = torch.stack([second.exp(), case.randn(size), first, second]).sum()
        yield "the result", use.drawn(f(loss))
        loss.backward()
        yield "the caller's own gradients", use.gradients([w, b])

    compare(scenario)


@pytest.mark.draw("graph")
@pytest.mark.task("backward_graph")
def test_backward_graph_of_small_graphs(compare, case):
    """Handles the smallest graphs, and carries nothing over between calls."""

    def scenario(f):
        x = case.randn(case.rng.randint(1, 9), requires_grad=True)
        y = x.exp()
        return [use.drawn(f(tensor)) for tensor in (y, x, y.detach(), y / x, y)]

    compare(scenario)


@pytest.mark.draw("graph")
@pytest.mark.task("backward_graph")
@pytest.mark.parametrize(("depth", "shared"), [(1200, False), (40, True)])
def test_backward_graph_of_large_graphs(compare, case, depth, shared):
    """Handles graphs that are deep or have very many paths."""

    def scenario(f):
        y = x = case.randn(2, requires_grad=True)
        for _ in range(depth + case.rng.randint(10)):
            y = y + y.sin() if shared else x - y
        return use.drawn(f(y))

    compare(scenario)


@pytest.mark.task("finite_differences")
@pytest.mark.parametrize(("shape", "dtype"), KINDS)
def test_finite_differences(compare, case, shape, dtype):
    """Follows the formula for any shape, dtype and eps."""

    def scenario(f):
        x, eps = case.randn(*shape, dtype=dtype), case.rng.uniform(0.3, 0.6)
        return use.estimated(f, lambda t: t.sum().sin() + t.cos().mean(), x, eps=eps)

    compare(scenario)


@pytest.mark.task("finite_differences")
def test_finite_differences_with_parameters(compare, case):
    """Handles any memory layout, and tensors that require grad."""

    def scenario(f):
        w = case.randn(3, 2, requires_grad=True)
        x = case.randn(2, 3).T.requires_grad_()
        return use.estimated(f, lambda t: (w * t).tanh().sum(), x)

    compare(scenario, atol=1e-6)


@pytest.mark.task("finite_differences")
def test_finite_differences_across_jump(compare, case):
    """Uses the default eps, also where the function is not differentiable."""
    compare(lambda f: use.estimated(f, lambda t: t.floor().sum(), case.randint(5, 3).double()))


@pytest.mark.task("jacobian")
@pytest.mark.parametrize(("shape", "dtype"), KINDS)
def test_jacobian(compare, case, shape, dtype):
    """Works for any shapes and dtype, and changes no .grad."""

    def scenario(f):
        w, x = use.used(case, 3, 2, dtype=dtype), use.used(case, *shape, dtype=dtype)
        return use.differentiated(f, lambda t: (w * t.sin().mean()).tanh().T, x, w=w)

    compare(scenario)


@pytest.mark.task("jacobian")
@pytest.mark.parametrize(
    "func",
    [lambda t: t.prod(), lambda t: t.softmax(0), lambda t: t[1:]],
    ids=["scalar", "softmax", "view"],
)
def test_jacobian_of_other_functions(compare, case, func):
    """Works for other kinds of function and of memory layout."""
    compare(lambda f: use.differentiated(f, func, case.randn(2, 3).T))


@pytest.mark.task("hvp")
@pytest.mark.parametrize(("shape", "dtype"), KINDS)
def test_hvp(compare, case, shape, dtype):
    """Works for any shape and dtype, and changes no .grad."""

    def scenario(f):
        w, x = use.used(case, *shape, dtype=dtype), use.used(case, *shape, dtype=dtype)
        return use.curvature(f, case, lambda t: (w * t).mean().sin() + t.cos().sum(), x, w=w)

    compare(scenario)


@pytest.mark.task("hvp")
def test_hvp_without_curvature(compare, case):
    """Gives zeros wherever there is no curvature."""

    def scenario(f):
        w = use.used(case, 2, 3)
        funcs = [torch.sum, lambda t: (w.exp() * t).sum(), lambda t: t[0, 0] * t[1, 2] + t[0, 1]]
        return [use.curvature(f, case, func, case.randn(2, 3), w=w) for func in funcs]

    compare(scenario)


@pytest.mark.task("hvp")
def test_hvp_of_many_inputs(compare, case):
    """Does not build the Hessian."""
    compare(lambda f: use.curvature(f, case, lambda t: t.cos().mean() ** 2, case.randn(50_000)))


@pytest.mark.task("Swish")
@pytest.mark.parametrize(("shape", "dtype"), KINDS)
def test_swish(compare, case, shape, dtype):
    """Works for any shape and dtype, and can run backward twice."""
    compare(lambda f: use.applied(f, case, passes=2, x=use.used(case, *shape, dtype=dtype)))


@pytest.mark.task("Swish")
def test_swish_far_out(compare, case):
    """Stays accurate far from 0."""

    def scenario(f):
        values = case.rng.uniform(0.8, 1, 6) * [-1000, -100, -5, 5, 100, 1000]
        return use.applied(f, case, x=case.tensor(values, dtype=torch.float32, requires_grad=True))

    compare(scenario)


@pytest.mark.task("Swish")
def test_swish_in_network(compare, case):
    """Can be used several times in one graph."""

    def scenario(f):
        def network(x, w):
            return f.apply(f.apply(x) @ w).sum()

        x, w = case.parameters((2, 3), (3, 3))
        return use.forward_and_backward(network, case, x=x, w=w)

    compare(scenario)


@pytest.mark.task("Hypot")
@pytest.mark.parametrize(
    ("shapes", "dtype"), [([(3, 1), (2, 1, 4)], torch.float64), ([(), (5,)], torch.float32)]
)
def test_hypot(compare, case, shapes, dtype):
    """Broadcasts either input, keeps the dtype, and can run backward twice."""

    def scenario(f):
        a, b = case.parameters(*shapes, dtype=dtype)
        return use.applied(f, case, passes=2, a=a, b=b)

    compare(scenario)


@pytest.mark.task("Hypot")
@pytest.mark.parametrize("trained", ["a", "b"])
def test_hypot_near_origin(compare, case, trained):
    """Is right at and near the origin, also when only one input needs a gradient."""

    def scenario(f):
        a = case.tensor(case.rng.uniform(1, 2, 3) * [0, -1e-15, 1], requires_grad=trained == "a")
        b = case.tensor([[0.0], [1e-15], [-1.0]], requires_grad=trained == "b")
        return use.applied(f, case, a=a, b=b)

    compare(scenario)


@pytest.mark.task("Hypot")
def test_hypot_in_network(compare, case):
    """Can be used several times in one graph."""

    def scenario(f):
        def network(a, b):
            return f.apply(f.apply(a, a), b).sum()

        a, b = case.parameters((2, 3), (2, 3))
        return use.forward_and_backward(network, case, a=a, b=b)

    compare(scenario)
