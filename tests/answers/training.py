"""Valid answers to the training module, written in other ways than the solutions."""

import copy
import math

import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader, TensorDataset


def thermometer_gradient(params, t_u, t_c):
    design = torch.stack([t_u, torch.ones_like(t_u)], dim=1)
    return design.T @ (design @ params - t_c) * (2 / len(t_u))


def fit_by_hand(params, t_u, t_c, lr, epochs):
    (w, b), losses = params.tolist(), []
    for _ in range(epochs):
        error = w * t_u + b - t_c
        losses.append(float(error @ error) / len(error))
        w, b = w - 2 * lr * float((error * t_u).mean()), b - 2 * lr * float(error.mean())
    return params.new_tensor([w, b]), losses


def fit_by_hand__functional(params, t_u, t_c, lr, epochs):
    losses = []
    for _ in range(epochs):
        p = params.detach().requires_grad_()
        loss = F.mse_loss(p[0] * t_u + p[1], t_c)
        params = params - lr * torch.autograd.grad(loss, p)[0]
        losses.append(loss.item())
    return [params, tuple(losses)]


def fit_with_optimizer(params, t_u, t_c, optimizer, epochs):
    def closure():
        params.grad = None
        loss = F.mse_loss(params[0] * t_u + params[1], t_c)
        loss.backward()
        return loss

    return [optimizer.step(closure).item() for _ in range(epochs)]


class make_train_step:
    def __init__(self, model, loss_fn, optimizer):
        self.model, self.loss_fn, self.optimizer = model, loss_fn, optimizer

    def __call__(self, x, y):
        self.model.train().zero_grad(set_to_none=False)
        loss = self.loss_fn(self.model(x), y)
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return float(loss.detach())


def train_epoch(model, batches, loss_fn, optimizer, device):
    model.to(device).train().zero_grad()
    total, sizes = torch.zeros((), device=device), []
    for batch in batches:
        x, y = (part.to(device, non_blocking=True) for part in batch)
        loss = loss_fn(model(x), y)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        sizes.append(y.size(0))
        total += loss.detach() * sizes[-1]
    return (total / sum(sizes)).item()


@torch.inference_mode()
def evaluate(model, batches, metrics, device):
    modes = {module: module.training for module in model.modules()}
    try:
        model.eval()
        pairs = [(model(x.to(device)), y.to(device)) for x, y in batches]
    finally:
        for module, mode in modes.items():
            module.training = mode
    outputs, targets = map(torch.cat, zip(*pairs, strict=True))
    return {name: float(metrics[name](outputs, targets)) for name in sorted(metrics)}


def train_accumulating(model, batches, loss_fn, optimizer, group_size):
    def flush(seen):
        for parameter in model.parameters():
            parameter.grad /= seen
        optimizer.step()
        optimizer.zero_grad()

    model.train().zero_grad()
    seen = 0
    for number, (x, y) in enumerate(batches, 1):
        (loss_fn(model(x), y) * len(y)).backward()
        seen += len(y)
        if number % group_size == 0:
            flush(seen)
            seen = 0
    if seen:
        flush(seen)


class EarlyStopping:
    def __init__(self, patience, min_delta=0):
        self.limit, self.margin = patience, min_delta
        self.epoch = self.best_epoch = 0
        self.best_loss, self.best = math.inf, None

    def step(self, loss, model):
        self.epoch += 1
        if self.best_loss - loss > self.margin:
            self.best_loss, self.best_epoch = loss, self.epoch
            self.best = copy.deepcopy(model).cpu()
        return self.epoch - self.best_epoch >= self.limit

    def restore(self, model):
        if self.best is not None:
            for mine, best in zip(
                model.state_dict().values(), self.best.state_dict().values(), strict=True
            ):
                mine.copy_(best)


def save_checkpoint(path, model, optimizer, scheduler, epoch):
    on_gpu = any(parameter.is_cuda for parameter in model.parameters())
    content = {"epoch": epoch, "rng": torch.default_generator.get_state()}
    content["cuda_rng"] = torch.cuda.get_rng_state() if on_gpu else None
    content["model"] = {name: value.cpu() for name, value in model.state_dict().items()}
    content.update(optimizer=optimizer.state_dict(), scheduler=scheduler.state_dict())
    draft = path.with_suffix(".draft")
    with draft.open("wb") as file:
        torch.save(content, file)
    draft.replace(path)


def load_checkpoint(path, model, optimizer, scheduler):
    device = next(model.parameters()).device
    content = torch.load(path, map_location=device, weights_only=True)
    for name, part in {"scheduler": scheduler, "optimizer": optimizer, "model": model}.items():
        part.load_state_dict(content[name])
    torch.default_generator.set_state(content["rng"].cpu())
    if content["cuda_rng"] is not None and device.type != "cpu":
        torch.cuda.set_rng_state(content["cuda_rng"].cpu())
    return content["epoch"]


def fine_tune(backbone, head, batches, *, epochs, frozen_epochs, head_lr, backbone_lr):
    def descend(loss, rates):
        for (p, lr), grad in zip(
            rates.items(), torch.autograd.grad(loss, list(rates)), strict=True
        ):
            p.data -= lr * grad

    rates = dict.fromkeys(head.train().parameters(), head_lr)
    backbone.eval()
    features = [(backbone(x).detach(), y) for x, y in batches]
    for x, y in features * frozen_epochs:
        descend(F.cross_entropy(head(x), y), rates)
    rates |= dict.fromkeys(backbone.train().requires_grad_().parameters(), backbone_lr)
    for x, y in list(batches) * (epochs - frozen_epochs):
        descend(F.cross_entropy(head(backbone(x)), y), rates)


def fine_tune__two_optimizers(
    backbone, head, batches, *, epochs, frozen_epochs, head_lr, backbone_lr
):
    model = torch.nn.Sequential(backbone, head).requires_grad_()
    fast = torch.optim.SGD(head.parameters(), lr=head_lr)
    slow = torch.optim.SGD(backbone.parameters(), lr=backbone_lr)
    for frozen in [True] * frozen_epochs + [False] * (epochs - frozen_epochs):
        model.train()
        if frozen:
            backbone.eval()
        for x, y in batches:
            model.zero_grad()
            with torch.set_grad_enabled(not frozen):
                features = backbone(x)
            F.nll_loss(head(features).log_softmax(1), y).backward()
            fast.step()
            slow.step()
    model.eval()


def train_classifier(network, optimizer, images, labels, *, epochs, batch_size):
    def scaled(raw):
        return raw.movedim(-1, 1) / 255

    x = scaled(images)
    mean, std = x.mean((0, 2, 3), keepdim=True), x.std((0, 2, 3), keepdim=True)
    loader = DataLoader(TensorDataset((x - mean) / std, labels), batch_size, shuffle=True)
    for _ in range(epochs):
        for inputs, targets in loader:
            network.train().zero_grad()
            torch.nn.CrossEntropyLoss()(network(inputs), targets).backward()
            optimizer.step()
    return lambda new: network.eval()((scaled(new) - mean) / std).detach().log_softmax(-1).exp()


def train_classifier__slices(network, optimizer, images, labels, *, epochs, batch_size):
    values = images.flatten(0, 2).double()
    mean, std = values.mean(0), values.std(0)

    def prepared(raw):
        return torch.einsum("nhwc->nchw", (raw - mean) / std).float()

    for _ in range(epochs):
        network.train()
        order = torch.rand(len(labels), device=labels.device).argsort()
        x, y = prepared(images)[order], labels[order]
        for start in range(0, len(y), batch_size):
            part = slice(start, start + batch_size)
            optimizer.zero_grad()
            F.cross_entropy(network(x[part]), y[part]).backward()
            optimizer.step()

    def predict(new):
        with torch.inference_mode():
            return torch.cat([network.eval()(x[None]).softmax(1) for x in prepared(new)])

    return predict
