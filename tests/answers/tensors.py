"""Right answers for the module `tensors` that are written in other ways."""

import numpy as np
import torch


def filled(shape, value, dtype, device):
    return torch.empty(shape, dtype=dtype).fill_(value).to(device)


def filled__from_ones(shape, value, dtype, device):
    return torch.ones(shape, dtype=dtype, device=device) * value


def add_new(x, y):
    return torch.stack(torch.broadcast_tensors(x, y)).sum(0)


def add_into(x, y, out):
    out[:] = x + y
    return out


def add_in_place(x, y, alpha=1):
    x += alpha * y
    return x


def column(x, j):
    return x.t().unbind()[j]


def share_with_numpy(x):
    return np.asarray(x)


def share_with_torch(array):
    return torch.as_tensor(array)


def to_numpy(x):
    dtype = torch.float32 if x.dtype is torch.bfloat16 else x.dtype
    return x.to(dtype, copy=True).numpy(force=True)


def select_between(x, low, high):
    flat = x.flatten()
    return flat[[i for i, value in enumerate(flat.tolist()) if low <= value < high]]


def residuals(predictions, targets):
    return (predictions - targets[:, None]).flatten()


def residuals__squeezed_first(predictions, targets):
    return predictions.squeeze() - targets


def pixel_rows(images):
    return images.flatten(2).transpose(1, 2)


def standardize(x, dim, eps=1e-5):
    x = x.movedim(dim, 0)
    centred = x - x.sum(0) / len(x)
    return (centred * torch.rsqrt((centred**2).mean(0) + eps)).movedim(0, dim)


def pick(scores, labels):
    rows = scores.reshape(-1, scores.shape[-1])
    return rows[torch.arange(len(rows)), labels.flatten()].view(labels.shape)


def one_hot(tensor, num_classes=-1):
    n = num_classes if num_classes > 0 else tensor.max().item() + 1
    return tensor.new_zeros(*tensor.shape, n).scatter_(-1, tensor[..., None], 1)


def one_hot__identity_rows(tensor, num_classes=-1):
    n = max(tensor.flatten().tolist()) + 1 if num_classes < 0 else num_classes
    return torch.eye(n, dtype=torch.long).to(tensor.device)[tensor]


def masked_mean(x, mask, dim):
    return x.masked_fill(~mask, torch.nan).nanmean(dim).nan_to_num()


def masked_mean__by_assignment(x, mask, dim):
    kept = x.clone()
    kept[~mask] = 0
    return kept.sum(dim) / mask.to(x.dtype).sum(dim).clamp(min=1e-9)


def pairwise_distances(x1, x2):
    squared = (x1**2).sum(1, keepdim=True) + (x2**2).sum(1) - 2 * x1 @ x2.T
    return squared.clamp(min=0).sqrt()


def pairwise_distances__row_by_row(x1, x2):
    return torch.stack([torch.linalg.norm(x2 - point, dim=1) for point in x1])


def softmax(input, dim):
    return torch.exp(input - torch.logsumexp(input, dim, keepdim=True))


def softmax__detached_maximum(x, dim):
    weights = torch.exp(x - x.max(dim).values.detach().unsqueeze(dim))
    return weights / weights.sum(dim).unsqueeze(dim)


def move_batch(batch, device):
    def move(item):
        match item:
            case dict():
                return dict(zip(item, map(move, item.values()), strict=True))
            case list():
                return list(map(move, item))
            case tuple():
                return getattr(item, "_make", tuple)(map(move, item))
        return item.to(device=device, copy=True) if torch.is_tensor(item) else item

    return move(batch)


def move_batch__duck_typed(batch, device):
    if hasattr(batch, "to"):
        return batch.to(device)
    if type(batch) is dict:
        return {key: move_batch__duck_typed(batch[key], device) for key in batch}
    if type(batch) in (list, tuple):
        return type(batch)(move_batch__duck_typed(item, device) for item in batch)
    if hasattr(batch, "_asdict"):
        return batch._replace(**move_batch__duck_typed(batch._asdict(), device))
    return batch
