"""Valid answers to the backprop module, written in other ways than the solutions."""

import graphlib
import heapq
import itertools
import math
from collections import Counter, defaultdict, deque

import torch


def unary_backward(op, grad, x):
    slopes = {
        "exp": torch.exp,
        "log": torch.reciprocal,
        "tanh": lambda x: torch.cosh(x) ** -2,
        "sigmoid": lambda x: torch.sigmoid(x) * torch.sigmoid(-x),
        "relu": lambda x: torch.relu(x).sign(),
    }
    return slopes[op](x).mul_(grad)


def unbroadcast(grad, shape):
    owners = torch.arange(math.prod(shape), device=grad.device).view(shape).expand(grad.shape)
    return (
        grad.new_zeros(math.prod(shape)).index_add(0, owners.flatten(), grad.flatten()).view(shape)
    )


def _shrunk(grad, like):
    padded = [1] * (grad.dim() - like.dim()) + list(like.shape)
    axes = [axis for axis, size in enumerate(padded) if size != grad.size(axis)]
    return (grad.sum(axes) if axes else grad).reshape(like.shape)


def binary_backward(op, grad, a, b):
    if op == "div":
        slopes = 1 / b, -(a / b) / b
    else:
        slopes = {"add": (1, 1), "sub": (1, -1), "mul": (b, a)}[op]
    return [_shrunk(grad * slope, x) for slope, x in zip(slopes, (a, b), strict=True)]


def reduction_backward(op, grad, x, dim, keepdim):
    weights = torch.ones_like(x)
    if op == "amax":
        weights[x < torch.amax(x, dim, True)] = 0
    totals = weights.sum(dim, True)
    return grad.reshape(totals.shape) * (weights if op == "sum" else weights / totals)


def matmul_backward(grad, a, b):
    n, m = "n" * (a.dim() > 1), "m" * (b.dim() > 1)
    for_a = torch.einsum(f"...{n}{m},...k{m}->...{n}k", grad, b)
    for_b = torch.einsum(f"...{n}{m},...{n}k->...k{m}", grad, a)
    return _shrunk(for_a, a), _shrunk(for_b, b)


def matmul_backward__by_cases(grad, a, b):
    if a.dim() == b.dim() == 1:
        return grad * b, grad * a
    if b.dim() == 1:
        return grad.unsqueeze(-1) * b, _shrunk(grad.unsqueeze(-1) * a, b)
    if a.dim() == 1:
        return matmul_backward__by_cases(grad, b.transpose(-1, -2), a)[1], (
            a.unsqueeze(-1) * grad.unsqueeze(-2)
        )
    return _shrunk(grad @ b.transpose(-1, -2), a), _shrunk(a.transpose(-1, -2) @ grad, b)


def topological_order(root):
    users, queue = Counter(), deque([root])
    while queue:
        for parent in queue.popleft().parents:
            users[id(parent)] += 1
            if users[id(parent)] == 1:
                queue.append(parent)
    order = [root]
    for node in order:
        for parent in node.parents:
            users[id(parent)] -= 1
            if not users[id(parent)]:
                order.append(parent)
    return order[::-1]


def topological_order__two_visits(root):
    done, stack = {}, [root]
    while stack:
        missing = [parent for parent in stack[-1].parents if parent not in done]
        if missing:
            stack += missing
        else:
            done[stack.pop()] = True
    return tuple(done)


def _root_first(root):
    graph, todo = {}, [root]
    while todo:
        node = todo.pop()
        if node not in graph:
            graph[node] = node.parents
            todo += node.parents
    return list(graphlib.TopologicalSorter(graph).static_order())[::-1]


def backward(root, grad):
    order = _root_first(root)
    for node in order:
        if node.parents or node.grad is None:
            node.grad = torch.zeros_like(node.value)
    root.grad += grad
    for node in order:
        if node.parents:
            for parent, share in zip(node.parents, node.rule(node.grad.clone()), strict=True):
                parent.grad += share


def backward__inboxes(root, grad):
    inbox = defaultdict(list, {root: [grad]})
    for node in _root_first(root):
        if not node.parents:
            node.grad = sum(inbox[node], 0 if node.grad is None else node.grad)
            continue
        for position, share in enumerate(node.rule(torch.stack(inbox[node]).sum(0))):
            inbox[node.parents[position]].append(share)


class Value:
    """Values are numbered as they are made, so the newest one waiting is always ready."""

    clock = itertools.count()

    def __init__(self, data, op=None, *inputs):
        self.data, self.grad, self.op, self.inputs = data, None, op, inputs
        self.age = -next(self.clock)

    def __add__(self, other):
        return Value(self.data + other.data, "+", self, other)

    def __mul__(self, other):
        return Value(self.data * other.data, "*", self, other)

    def __matmul__(self, other):
        return Value(self.data.mm(other.data), "@", self, other)

    def tanh(self):
        return Value(self.data.tanh(), "tanh", self)

    def sum(self):
        return Value(self.data.sum(), "sum", self)

    def shares(self, g):
        a, b = self.inputs[0].data, self.inputs[-1].data
        if self.op in ("+", "*"):
            for_a, for_b = (g, g) if self.op == "+" else (g * b, g * a)
            return _shrunk(for_a, a), _shrunk(for_b, b)
        if self.op == "@":
            return g.mm(b.t()), a.t().mm(g)
        return [g / a.cosh() ** 2 if self.op == "tanh" else torch.full_like(a, g.item())]

    def backward(self, grad):
        waiting, grads = [(self.age, self)], {self.age: grad}
        while waiting:
            age, value = heapq.heappop(waiting)
            if value.op is None:
                value.grad = grads[age] + (0 if value.grad is None else value.grad)
                continue
            for parent, share in zip(value.inputs, value.shares(grads[age]), strict=True):
                if parent.age not in grads:
                    heapq.heappush(waiting, (parent.age, parent))
                grads[parent.age] = grads.get(parent.age, 0) + share


class Value__on_nodes:
    def __init__(self, data, parents=(), rule=None):
        self.data, self.grad, self.parents, self.rule = data, None, parents, rule

    @property
    def value(self):
        return self.data

    def binary(self, op, other, data):
        return type(self)(
            data, (self, other), lambda g: binary_backward(op, g, self.data, other.data)
        )

    def __add__(self, other):
        return self.binary("add", other, self.data + other.data)

    def __mul__(self, other):
        return self.binary("mul", other, self.data * other.data)

    def __matmul__(self, other):
        a, b = self.data, other.data
        return type(self)(a @ b, (self, other), lambda g: matmul_backward(g, a, b))

    def tanh(self):
        return type(self)(
            self.data.tanh(), (self,), lambda g: [unary_backward("tanh", g, self.data)]
        )

    def sum(self):
        return type(self)(self.data.sum(), (self,), lambda g: [g * torch.ones_like(self.data)])

    def backward(self, grad):
        backward(self, grad)
