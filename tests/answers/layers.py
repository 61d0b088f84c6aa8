"""Right answers to `layers` that are written in other ways than the solutions."""

import itertools
import math

import torch
import torch.nn.functional as F
from torch import nn


def two(size):
    return size if isinstance(size, tuple) else (size, size)


def mse_loss(input, target, reduction="mean"):
    difference = target - input
    if reduction == "none":
        return difference * difference
    total = torch.dot(difference.flatten(), difference.flatten())
    return total / input.numel() if reduction == "mean" else total


class Linear(nn.Module):
    def __init__(self, in_features, out_features, bias=True):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(out_features, in_features))
        nn.init.kaiming_uniform_(self.weight, a=math.sqrt(5))
        self.has_bias = bias
        if bias:
            self.bias = nn.Parameter((2 * torch.rand(out_features) - 1) * in_features**-0.5)

    def forward(self, x):
        y = torch.einsum("...i,oi->...o", x, self.weight)
        if self.has_bias:
            y += self.bias
        return y


class Dropout(nn.Module):
    def __init__(self, p=0.5):
        super().__init__()
        if p < 0 or p > 1:
            raise ValueError(p)
        self.rate = p

    def forward(self, x):
        if not self.training or self.rate == 0:
            return x.clone()
        if self.rate == 1:
            return torch.zeros_like(x)
        return x * ((torch.rand(x.shape) > self.rate).float() / (1 - self.rate)).to(x.device)


class Embedding(nn.Module):
    def __init__(self, num_embeddings, embedding_dim, padding_idx=None):
        super().__init__()
        learned = torch.ones(num_embeddings, 1)
        if padding_idx is not None:
            learned[padding_idx] = 0
        self.register_buffer("learned", learned, persistent=False)
        self.weight = nn.Parameter(torch.randn(num_embeddings, embedding_dim) * learned)

    def forward(self, indices):
        table = self.weight * self.learned + self.weight.detach() * (1 - self.learned)
        return F.one_hot(indices, len(table)).to(table.dtype) @ table


class Embedding__with_a_hook(nn.Module):
    def __init__(self, num_embeddings, embedding_dim, padding_idx=None):
        super().__init__()
        self.weight = nn.Parameter(nn.init.normal_(torch.empty(num_embeddings, embedding_dim)))
        self.padding = padding_idx
        if padding_idx is not None:
            self.weight.data[padding_idx].zero_()
            self.weight.register_hook(self.without_padding)

    def without_padding(self, gradient):
        gradient = gradient.clone()
        gradient[self.padding] = 0
        return gradient

    def forward(self, indices):
        return self.weight.index_select(0, indices.reshape(-1)).reshape(*indices.shape, -1)


class LayerNorm(nn.Module):
    def __init__(self, normalized_shape, eps=1e-5):
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(normalized_shape))
        self.weight = nn.Parameter(torch.ones(normalized_shape))
        self.epsilon = eps

    def forward(self, x):
        rows = x.reshape(-1, self.weight.numel())
        mean = rows.mean(1, keepdim=True)
        var = (rows**2).mean(1, keepdim=True) - mean**2
        standard = (rows - mean) * torch.rsqrt(var + self.epsilon)
        return torch.addcmul(self.bias, standard.reshape(x.shape), self.weight)


class MaxPool2d(nn.Module):
    def __init__(self, kernel_size, stride=None, padding=0):
        super().__init__()
        self.sizes = two(kernel_size), two(stride or kernel_size), two(padding)

    def forward(self, x):
        (kh, kw), (sh, sw), (ph, pw) = self.sizes
        N, C, H, W = x.shape
        out = x.new_empty(N, C, (H + 2 * ph - kh) // sh + 1, (W + 2 * pw - kw) // sw + 1)
        for n, c, i, j in itertools.product(*map(range, out.shape)):
            top, left = i * sh - ph, j * sw - pw
            out[n, c, i, j] = x[n, c, max(top, 0) : top + kh, max(left, 0) : left + kw].max()
        return out


class MaxPool2d__by_columns(nn.Module):
    def __init__(self, kernel_size, stride=None, padding=0):
        super().__init__()
        self.sizes = two(kernel_size), two(stride or kernel_size), two(padding)

    def forward(self, x):
        kernel, stride, (ph, pw) = self.sizes
        x = F.pad(x, (pw, pw, ph, ph), value=torch.finfo(x.dtype).min)
        N, C, H, _ = x.shape
        columns = F.unfold(x, kernel, stride=stride).reshape(N, C, math.prod(kernel), -1)
        return columns.max(dim=2).values.reshape(N, C, (H - kernel[0]) // stride[0] + 1, -1)


def cross_entropy(input, target, ignore_index=-100, reduction="mean", label_smoothing=0.0):
    valid = target != ignore_index
    shifted = input[valid] - input[valid].max(dim=1, keepdim=True).values
    log_p = shifted - shifted.exp().sum(dim=1, keepdim=True).log()
    classes = input.shape[1]
    wanted = F.one_hot(target[valid], classes) * (1 - label_smoothing) + label_smoothing / classes
    losses = -(wanted * log_p).sum(dim=1)
    if reduction != "none":
        return getattr(losses, reduction)()
    everyone = input.new_zeros(len(input))
    everyone[valid] = losses
    return everyone


def cross_entropy__row_by_row(
    input, target, ignore_index=-100, reduction="mean", label_smoothing=0.0
):
    losses, count = [], 0
    for row, label in zip(input, target.tolist(), strict=True):
        if label == ignore_index:
            losses.append(row.new_zeros(()))
        else:
            losses.append(row.logsumexp(0) - torch.lerp(row[label], row.mean(), label_smoothing))
            count += 1
    return {"none": torch.stack(losses), "sum": sum(losses), "mean": sum(losses) / count}[reduction]


def scaled_dot_product_attention(query, key, value, attn_mask=None, is_causal=False, scale=None):
    scores = torch.einsum("...le,...se->...ls", query, key)
    scores = scores / torch.tensor(key.size(-1)).sqrt() if scale is None else scores * scale
    if is_causal:
        rows, columns = (torch.arange(size, device=key.device) for size in scores.shape[-2:])
        attn_mask = columns <= rows[:, None]
    if attn_mask is not None:
        scores = torch.where(attn_mask, scores, -1e9)
    weights = (scores - scores.amax(-1, keepdim=True)).exp()
    return torch.einsum("...ls,...sv->...lv", weights / weights.sum(-1, keepdim=True), value)


def scaled_dot_product_attention__additive(
    query, key, value, attn_mask=None, is_causal=False, scale=None
):
    penalty = query.new_zeros(query.size(-2), key.size(-2))
    if is_causal:
        penalty = torch.full_like(penalty, float("-inf")).triu(1)
    elif attn_mask is not None:
        penalty = attn_mask.to(query.dtype).log()
    scaled = query * (query.size(-1) ** -0.5 if scale is None else scale)
    return torch.matmul(F.softmax(scaled @ key.transpose(-1, -2) + penalty, dim=-1), value)


class BatchNorm1d(nn.Module):
    def __init__(self, num_features, eps=1e-5, momentum=0.1):
        super().__init__()
        self.running_mean = nn.Buffer(torch.zeros(num_features))
        self.running_var = nn.Buffer(torch.ones(num_features))
        self.num_batches_tracked = nn.Buffer(torch.zeros((), dtype=torch.long))
        self.weight = nn.Parameter(torch.ones(num_features))
        self.bias = nn.Parameter(torch.zeros(num_features))
        self.eps, self.m = eps, momentum

    def forward(self, x):
        axes, shape = ((0,), (1, -1)) if x.dim() == 2 else ((0, 2), (1, -1, 1))
        mean, var = self.running_mean, self.running_var
        if self.training:
            n = x.numel() // x.size(1)
            if n < 2:
                raise ValueError("too few values")
            mean, var = x.mean(axes), x.var(axes, unbiased=False)
            self.running_mean = (1 - self.m) * self.running_mean + self.m * mean.detach()
            self.running_var = (1 - self.m) * self.running_var + self.m * var.detach() * n / (n - 1)
            self.num_batches_tracked = self.num_batches_tracked + 1
        gain = self.weight * (var + self.eps) ** -0.5
        return x * gain.view(shape) + (self.bias - mean * gain).view(shape)


class BatchNorm1d__channel_by_channel(BatchNorm1d):
    def forward(self, x):
        if self.training and x[:, 0].numel() == 1:
            raise ValueError("too few values")
        outputs = []
        for c, values in enumerate(x.unbind(1)):
            if self.training:
                mean = values.mean()
                var = (values - mean).square().mean()
                self.running_mean[c] += self.m * (mean.item() - self.running_mean[c])
                self.running_var[c] += self.m * (values.var().item() - self.running_var[c])
            else:
                mean, var = self.running_mean[c], self.running_var[c]
            outputs.append(
                self.weight[c] * (values - mean) / (var + self.eps).sqrt() + self.bias[c]
            )
        self.num_batches_tracked.add_(int(self.training))
        return torch.stack(outputs, dim=1)


class Conv2d(nn.Module):
    def __init__(self, in_channels, out_channels, kernel_size, stride=1, padding=0, bias=True):
        super().__init__()
        self.stride, self.padding = two(stride), two(padding)
        self.weight = nn.Parameter(torch.empty(out_channels, in_channels, *two(kernel_size)))
        self.register_parameter("bias", nn.Parameter(torch.empty(out_channels)) if bias else None)
        bound = self.weight[0].numel() ** -0.5
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound)

    def forward(self, x):
        (sh, sw), (ph, pw), (kh, kw) = self.stride, self.padding, self.weight.shape[2:]
        windows = F.pad(x, (pw, pw, ph, ph)).unfold(2, kh, sh).unfold(3, kw, sw)
        y = torch.einsum("ncyxij,ocij->noyx", windows, self.weight)
        return y if self.bias is None else y + self.bias.view(-1, 1, 1)


class Conv2d__seven_loops(Conv2d):
    def forward(self, x):
        (sh, sw), (ph, pw), (outputs, C, kh, kw) = self.stride, self.padding, self.weight.shape
        N, _, H, W = x.shape
        out = x.new_zeros(N, outputs, (H + 2 * ph - kh) // sh + 1, (W + 2 * pw - kw) // sw + 1)
        for n, o, row, column in itertools.product(*map(range, out.shape)):
            for c, i, j in itertools.product(range(C), range(kh), range(kw)):
                down, across = row * sh + i - ph, column * sw + j - pw
                if 0 <= down < H and 0 <= across < W:
                    out[n, o, row, column] += self.weight[o, c, i, j] * x[n, c, down, across]
            if self.bias is not None:
                out[n, o, row, column] += self.bias[o]
        return out
