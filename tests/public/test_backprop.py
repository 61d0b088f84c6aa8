from functools import partial

import pytest

from support import backprop as scenarios


@pytest.mark.task("unary_backward")
@pytest.mark.parametrize("op", ["exp", "log", "tanh", "sigmoid", "relu"])
def test_unary(compare, case, op):
    """Applies the chain rule to an upstream gradient."""
    compare(partial(scenarios.unary, case, op=op, shape=(3, 5)))


@pytest.mark.task("unbroadcast")
@pytest.mark.parametrize(
    ("full", "shape"), [((5, 3), (3,)), ((4, 3), (4, 1)), ((2, 3, 4), (3, 1)), ((2, 3), ())]
)
def test_unbroadcast(compare, case, full, shape):
    """Sums over the axes that broadcasting added or stretched."""
    compare(partial(scenarios.unbroadcasting, case, shapes=[(full, shape)]))


@pytest.mark.task("binary_backward")
@pytest.mark.parametrize("op", ["add", "sub", "mul", "div"])
def test_binary(compare, case, op):
    """Gives both gradients, with and without broadcasting."""
    shapes = [((2, 3), (2, 3)), ((4, 3), (3,)), ((4, 1), (4, 3))]
    compare(partial(scenarios.binary, case, op=op, shapes=shapes))


@pytest.mark.task("reduction_backward")
@pytest.mark.parametrize("op", ["sum", "mean", "amax"])
def test_reduction(compare, case, op):
    """Hands the gradient back along one or two axes, with and without keepdim."""
    compare(partial(scenarios.reduction, case, op=op, shape=(3, 3), dims=[(0,), (-1,), (0, 1)]))


@pytest.mark.task("reduction_backward")
def test_ties(compare, case):
    """Elements that tie for a maximum share its gradient."""
    compare(partial(scenarios.reduction, case, op="amax", shape=(2, 5), dims=[(1,)], ties=True))


@pytest.mark.task("matmul_backward")
@pytest.mark.parametrize(
    "shapes",
    [
        [((3, 3), (3, 3))],
        [((2, 3), (3, 5))],
        [((4, 2, 3), (4, 3, 5)), ((4, 2, 3), (3, 5))],
        [((2, 3), (3,)), ((3,), (3, 5))],
    ],
)
def test_matmul(compare, case, shapes):
    """Gives both gradients for matrices, batches and vectors."""
    compare(partial(scenarios.product, case, shapes=shapes))


@pytest.mark.cpu_only
@pytest.mark.task("topological_order")
@pytest.mark.parametrize("graph", [scenarios.DIAMOND, scenarios.SHORTCUTS])
def test_order(observe, graph):
    """Lists each node once, after its parents. Entry i of the graph holds node i's parents."""
    roots = [len(graph) - 1]
    orders = observe(partial(scenarios.ordering, graph=graph, roots=roots))
    scenarios.assert_orders(orders, graph, roots)


@pytest.mark.cpu_only
@pytest.mark.task("topological_order")
def test_order_of_a_deep_graph(observe):
    """Copes with a chain that is deeper than Python's recursion limit."""
    graph, roots = scenarios.chain(1500), [1500]
    orders = observe(partial(scenarios.ordering, graph=graph, roots=roots))
    scenarios.assert_orders(orders, graph, roots)


@pytest.mark.task("backward")
@pytest.mark.parametrize("graph", [scenarios.DIAMOND, scenarios.SHORTCUTS])
def test_backward(compare, case, graph):
    """Sums over all paths and runs each rule once. Entry i of the graph holds node i's parents."""
    compare(partial(scenarios.propagation, case, graph=graph))


@pytest.mark.task("backward")
def test_backward_twice(compare, case):
    """A second call adds to the leaves, also when rules hand the same tensor to several parents."""
    graph = [(), (), (0, 1), (2, 0)]
    compare(partial(scenarios.propagation, case, graph=graph, roots=[3, 3], scaled=False))


@pytest.mark.task("Value")
def test_layer(compare, case):
    """Differentiates `(x @ weight + bias).tanh()`."""
    shapes = [(4, 3), (3, 2), (2,)]
    compare(partial(scenarios.expressions, case, formula=scenarios.layer, shapes=shapes))


@pytest.mark.task("Value")
def test_reuse(compare, case):
    """Differentiates `(c * c.tanh() + a).sum()`, where `c = a * b`."""
    compare(partial(scenarios.expressions, case, formula=scenarios.reuse, shapes=[(3,), (3,)]))


@pytest.mark.task("Value")
def test_two_roots(compare, case):
    """Adds up backward passes from `c + a` and from `c * b`, where `c = a + b`."""
    compare(partial(scenarios.expressions, case, formula=scenarios.two_roots, shapes=[(3,), (3,)]))
