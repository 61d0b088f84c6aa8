"""Valid answers that are written in other ways than the solutions."""

import numpy as np
import torch


def line_gradients(x, w, b):
    x, w, b = (torch.tensor([n], dtype=torch.float64, requires_grad=True) for n in (x, w, b))
    (w * x + b).backward()
    return [float(t.grad) for t in (x, w, b)]


def line_gradients__by_hand(x, w, b):
    return w, x, 1


def gradient_of_mean(x):
    copy = x.clone().detach()
    copy.requires_grad = True
    y = copy + 2
    (y * y * 3).mean().backward()
    return copy.grad


def gradient_of_mean__by_hand(x):
    return 6 * (x.detach() + 2) / x.numel()


def leaf_parameter(values, device):
    return torch.from_numpy(values.copy()).float().to(device).requires_grad_()


def leaf_parameter__as_parameter(values, device):
    return torch.nn.Parameter(torch.FloatTensor(values.tolist()).to(device))


def doubling_vjp(x, v, limit=1000.0):
    x = x.detach().clone().requires_grad_(True)
    y = x + x
    while (y.data**2).sum().sqrt().item() < limit:
        y *= 2
    (y * v).sum().backward()
    return y.data, x.grad


@torch.no_grad()
def doubling_vjp__by_hand(x, v, limit=1000.0):
    factor, norm = 2.0, torch.linalg.vector_norm(x).item()
    while factor * norm < limit:
        factor *= 2
    return [factor * x, factor * v]


def regression_gradients(x, y, a, b):
    design = np.column_stack([np.ones(len(x)), x])
    return tuple(-2 / len(x) * design.T @ (y.ravel() - design @ [a, b]))


def fit_line_numpy(x, y, a, b, lr, epochs):
    design, line = np.column_stack([np.ones(len(x)), x]), np.array([a, b])
    for _ in range(epochs):
        line = line + 2 * lr / len(x) * design.T @ (y.ravel() - design @ line)
    return line.tolist()


def sum_gradients(loss_fn, params, batches):
    for p in params:
        if p.grad is not None:
            p.grad.zero_()
    losses = [loss_fn(batch) for batch in batches]
    if losses:
        sum(losses).backward()


def sum_gradients__functional(loss_fn, params, batches):
    totals = [torch.zeros_like(p) for p in params]
    for batch in batches:
        grads = torch.autograd.grad(loss_fn(batch), params, allow_unused=True)
        totals = [t if g is None else t + g for t, g in zip(totals, grads, strict=True)]
    for p, total in zip(params, totals, strict=True):
        p.grad = total


def descend(params, lr):
    for p in params:
        if p.grad is not None:
            p.data = p.data - lr * p.grad.data


@torch.no_grad()
def descend__with_alpha(params, lr):
    for p in [p for p in params if p.grad is not None]:
        p.add_(p.grad, alpha=-lr)


def fit_line_autograd(x, y, a, b, lr, epochs):
    history = []
    while len(history) < epochs:
        loss = torch.nn.functional.mse_loss(a + b * x, y)
        for p, grad in zip((a, b), torch.autograd.grad(loss, (a, b)), strict=True):
            p.detach().sub_(grad, alpha=lr)
        history.append(float(loss.detach()))
    return history


def fit_line_autograd__zeroing_last(x, y, a, b, lr, epochs):
    a.grad, b.grad, history = torch.zeros_like(a), torch.zeros_like(b), []
    for _ in range(epochs):
        loss = (y - b * x - a).square().sum() / len(x)
        history.append(loss.item())
        loss.backward()
        for p in (a, b):
            p.data -= lr * p.grad
            p.grad.zero_()
    return tuple(history)


def straight_through_round(x):
    return torch.round(x.detach()) + (x - x.detach())


class _Round(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.round()

    @staticmethod
    def backward(ctx, grad):
        return grad


def straight_through_round__custom(x):
    return _Round.apply(x)


def backward_graph(y):
    graph, level = {}, {y.grad_fn} - {None}
    while level:
        for node in level:
            graph[node] = tuple(pair[0] for pair in node.next_functions if pair[0])
        level = {child for node in level for child in graph[node] if child not in graph}
    return graph


def backward_graph__in_two_passes(y):
    nodes, seen = [y.grad_fn] if y.grad_fn else [], set()
    for node in nodes:
        for child, _ in node.next_functions:
            if child is not None and child not in seen:
                seen.add(child)
                nodes.append(child)
    return {node: [n for n, _ in node.next_functions if n in seen] for node in reversed(nodes)}


def finite_differences(func, x, eps=1e-6):
    point = x.detach().clone().contiguous()
    flat, slopes = point.view(-1), []
    for i, value in enumerate(flat.tolist()):
        flat[i] = value + eps
        above = func(point).item()
        flat[i] = value - eps
        slopes.append((above - func(point).item()) / 2 / eps)
        flat[i] = value
    return x.new_tensor(slopes).view(x.shape)


def finite_differences__from_identity(func, x, eps=1e-6):
    steps = eps * torch.eye(x.numel(), dtype=x.dtype, device=x.device).reshape(-1, *x.shape)
    rises = torch.stack([func(x + step) - func(x - step) for step in steps])
    return rises.detach().reshape(x.shape) * (0.5 / eps)


def jacobian(func, inputs):
    shape = func(inputs).shape
    result = inputs.new_zeros(shape + inputs.shape)
    for index in np.ndindex(shape):
        x = inputs.detach().clone().requires_grad_()
        func(x)[index].backward(inputs=[x])
        result[index] = x.grad
    return result


def jacobian__batched(func, inputs):
    x = inputs.detach().requires_grad_()
    y = func(x)
    basis = torch.eye(y.numel(), dtype=y.dtype, device=y.device).reshape(-1, *y.shape)
    (rows,) = torch.autograd.grad(y, x, basis, is_grads_batched=True)
    return rows.reshape((*y.shape, *x.shape))


def hvp(func, inputs, v):
    x = inputs.detach().clone().requires_grad_()
    y = func(x)
    slope = (torch.autograd.grad(y, x, create_graph=True)[0] * v).sum()
    (slope + 0 * x.sum()).backward(inputs=[x])
    return [y.detach(), x.grad]


def hvp__materialized(func, inputs, v):
    x = inputs.detach().requires_grad_()
    y = func(x)
    [slope] = torch.autograd.grad([y], [x], create_graph=True)
    if slope.grad_fn is None:
        return y.data, 0 * v
    return y.data, torch.autograd.grad((slope * v).sum(), x, materialize_grads=True)[0].data


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        gate = 1 / (1 + torch.exp(-x))
        y = x * gate
        ctx.slope = y + gate * (1 - y)
        return y

    @staticmethod
    def backward(ctx, grad):
        return (ctx.slope * grad,)


class Swish__recomputed(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return x * torch.sigmoid(x)

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx, grad):
        with torch.enable_grad():
            x = ctx.saved_tensors[0].detach().requires_grad_()
            return torch.autograd.grad(x * torch.sigmoid(x), x, grad)


class Hypot(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a, b):
        ctx.save_for_backward(a, b)
        return (a * a + b * b).sqrt()

    @staticmethod
    def backward(ctx, grad):
        a, b = ctx.saved_tensors
        length = (a * a + b * b).sqrt()
        return tuple(
            (grad * torch.nan_to_num(side / length)).sum_to_size(side.shape) if needed else None
            for side, needed in zip((a, b), ctx.needs_input_grad, strict=True)
        )


class Hypot__by_angle(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a, b):
        ctx.angle, ctx.away = torch.atan2(b, a), (a != 0) | (b != 0)
        return torch.stack(torch.broadcast_tensors(a, b)).norm(dim=0)

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.away * ctx.angle.cos(), grad * ctx.away * ctx.angle.sin()
