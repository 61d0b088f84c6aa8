from collections import OrderedDict, UserDict

import pytest
import torch
from torch import nn

from support.models import (
    check_dropout,
    check_gradients,
    check_layout,
    check_output,
    check_stage,
    check_training,
    convnet,
    file_from_another_gpu,
    file_of,
    gradients,
    layout,
    modes,
    randomised,
    saved,
    standardized,
    training,
)


def sizes(case, count, low=2, high=10):
    """Different sizes from `low` up to but not including `high`."""
    return case.rng.choice(range(low, high), count, replace=False).tolist()


@pytest.mark.task("LinearRegression")
def test_regression_start(compare, case):
    """Every new model starts from zeros of its own, on any device."""
    (features,) = sizes(case, 1)

    def scenario(LinearRegression):
        for p in LinearRegression(features).parameters():
            p.detach().add_(1)
        yield "on the default device", LinearRegression(features).state_dict()
        for device in (case.device, "meta"):
            yield f"on {device}", layout(LinearRegression(features, device=torch.device(device)))

    compare(scenario)


@pytest.mark.task("LinearRegression")
@pytest.mark.parametrize("shape", [(4, 4), (5, 1), (1, 1)])
def test_regression_shapes(compare, case, shape):
    """Predicts one number for each example, whatever the sizes."""
    check_output(compare, case, lambda cls: cls(shape[1]), shape, torch.float32)


@pytest.mark.task("LinearRegression")
def test_regression_training(compare, case):
    """Learns step by step under an optimizer."""
    examples, features = sizes(case, 2)
    check_training(compare, case, lambda cls: cls(features), (examples, features))


@pytest.mark.task("StandardizedRegression")
@pytest.mark.parametrize("shape", [(1, 4), (3, 1)])
def test_standardized_shapes(compare, case, shape):
    """Uses the statistics that were loaded last, whatever the sizes."""
    check_output(compare, case, standardized(shape[1]), shape, torch.float32)


@pytest.mark.task("StandardizedRegression")
def test_standardized_given_statistics(compare, case):
    """Predicts with the statistics that it was given, at any scale, and does not share them."""
    examples, features = sizes(case, 2)

    def scenario(cls):
        mean, std = 1e-4 * case.randn(features), 1e-4 * case.randn(features).exp()
        model = cls(mean, std)
        randomised(case, model.linear)
        mean.zero_()
        std.fill_(1)
        return {"output": model(1e-4 * case.randn(examples, features))}

    compare(scenario)


@pytest.mark.task("StandardizedRegression")
def test_standardized_moves(compare, case):
    """All of its state starts where the statistics are, and moves with the model."""
    (features,) = sizes(case, 1)

    def scenario(cls):
        ones = torch.ones(features, dtype=torch.float16, device=case.device)
        yield "built on meta", layout(cls(ones.to("meta"), ones.to("meta")))
        model = cls(ones, 2 * ones)
        yield "as built", layout(model)
        yield "moved", layout(model.to("meta", torch.float64))

    compare(scenario)


@pytest.mark.task("StandardizedRegression")
def test_standardized_training(compare, case):
    """Training changes the layer and leaves the statistics alone."""
    examples, features = sizes(case, 2)
    check_training(compare, case, standardized(features), (examples, features))


@pytest.mark.task("sequential_classifier")
@pytest.mark.parametrize(("examples", "axes"), [(3, 1), (1, 2), (2, 4)])
def test_sequential_shapes(compare, case, examples, axes):
    """Gives the right logits for examples and batches of any shape."""
    shape, (hidden, classes) = sizes(case, axes, high=6), sizes(case, 2, 12, 20)
    check_output(compare, case, lambda make: make(shape, hidden, classes), (examples, *shape))


@pytest.mark.task("sequential_classifier")
def test_sequential_training(compare, case):
    """Is an nn.Sequential that learns step by step under an optimizer."""
    examples, height, width, hidden, classes = sizes(case, 5)

    def build(make):
        return make((1, height, width), hidden, classes)

    compare(lambda make: {"is an nn.Sequential": isinstance(build(make), nn.Sequential)})
    check_training(compare, case, build, (examples, 1, height, width))


@pytest.mark.task("MLP")
@pytest.mark.parametrize("batch", [(), (2, 3)])
def test_mlp_shapes(compare, case, batch):
    """Accepts any leading axes, and ignores dropout in eval mode."""
    widths = tuple(sizes(case, 3, 8, 16))
    check_output(compare, case, lambda MLP: MLP(widths, dropout=0.5), (*batch, widths[0]))


@pytest.mark.task("MLP")
def test_mlp_deep(compare, case):
    """Every layer of a deep model has its own weights, and learns under an optimizer."""
    (width,) = sizes(case, 1, 6, 12)
    check_training(compare, case, lambda MLP: MLP([width] * 13), (4, width))


@pytest.mark.task("MLP")
def test_mlp_shallow(compare, case):
    """Nothing acts on the input or on the output of the last layer."""
    widths = sizes(case, 2)
    check_gradients(compare, case, lambda MLP: MLP(widths, dropout=0.5), (7, widths[0]))


@pytest.mark.task("MLP")
def test_mlp_dropout(compare, case):
    """Drops values after every hidden layer, at the given rate, in training mode only."""
    (tenths,) = sizes(case, 1, 3, 8)
    check_dropout(compare, case, depth=4, p=tenths / 10)


@pytest.mark.task("save_weights")
def test_save_all_state(compare, case):
    """The file holds exactly what a model of the same architecture needs."""
    (width,) = sizes(case, 1)

    def scenario(save_weights):
        model = nn.Sequential(*(nn.Linear(width, width) for _ in range(3)), nn.BatchNorm1d(width))
        model[1].weight = model[0].weight
        model[2].requires_grad_(False)
        model.register_buffer("cache", torch.zeros(2), persistent=False)
        path = case.folder() / "model.pth"
        save_weights(randomised(case, model, torch.float16), path)
        return {"the file": saved(path)}

    compare(scenario)


@pytest.mark.task("save_weights")
def test_save_again(compare, case):
    """Writes to exactly the given path, and replaces what was there."""

    def scenario(save_weights):
        path = case.folder() / "latest"
        for n, channels in enumerate(sorted(sizes(case, 2), reverse=True), 1):
            save_weights(convnet(case, channels), str(path))
            yield f"save {n}", saved(path)

    compare(scenario)


@pytest.mark.task("save_weights")
def test_save_during_training(compare, case):
    """Saving does not disturb a model that is being trained."""
    examples, features = sizes(case, 2, low=4)

    def scenario(save_weights):
        model = randomised(case, nn.Sequential(nn.Linear(features, 3), nn.BatchNorm1d(3)))
        model[0].eval()
        path = case.folder() / "weights.pt"
        for label, seen in training(case, model, (examples, features)):
            save_weights(model, path)
            yield label, seen | {"the file": saved(path), "modes": modes(model)}

    compare(scenario)


@pytest.mark.task("load_weights")
def test_load_from_anywhere(compare, case):
    """The model keeps its device, dtype and mode, wherever the file came from."""
    channels, classes = sizes(case, 2)

    def scenario(load_weights):
        model = convnet(case, channels, classes, torch.float32).eval()
        model.bn1.train()
        for write in (file_of, file_from_another_gpu):
            state = convnet(case, channels, classes).cpu().state_dict()
            load_weights(model, str(write(case, state)))
            yield write.__name__, {"state_dict": model.state_dict(), "modes": modes(model)}

    compare(scenario)


@pytest.mark.task("load_weights")
def test_load_under_an_optimizer(compare, case):
    """An optimizer that was made before loading goes on training the model."""
    examples, features = sizes(case, 2)

    def scenario(load_weights):
        model = randomised(case, nn.Linear(features, 2))
        path = file_of(case, randomised(case, nn.Linear(features, 2)).state_dict())
        for label, seen in training(case, model, (examples, features)):
            yield label, seen
            load_weights(model, path)

    compare(scenario)


@pytest.mark.task("load_weights")
def test_load_mismatches(compare, case):
    """Raises RuntimeError for files that do not fit the model, and only for those."""
    (width,) = sizes(case, 1)

    def scenario(load_weights):
        model = randomised(case, nn.BatchNorm1d(width))
        state = randomised(case, nn.BatchNorm1d(width)).state_dict()
        load_weights(model, file_of(case, state))
        yield "a file that fits", model.state_dict()
        unfit = {
            "a missing buffer": {key: v for key, v in state.items() if key != "running_var"},
            "an extra name": state | {"scale": case.randn(width)},
            "a shape that would broadcast": state | {"bias": case.randn(1)},
        }
        for label, contents in unfit.items():
            path = file_of(case, contents)
            yield label, case.raised(lambda path=path: load_weights(model, path))

    compare(scenario)


@pytest.mark.task("load_weights")
def test_load_untrusted(compare, case):
    """Loads plain weights, and refuses objects that torch does not trust."""

    def scenario(load_weights):
        model = convnet(case)
        load_weights(model, file_of(case, convnet(case).state_dict()))
        path = file_of(case, UserDict(convnet(case).state_dict()))
        raised = case.raised(lambda: load_weights(model, path))
        return {"refused": raised != "no exception", "state_dict": model.state_dict()}

    compare(scenario)


@pytest.mark.task("ResidualBlock")
@pytest.mark.parametrize("shape", [(1, 1, 7, 3), (4, 5, 1, 1)])
def test_block_shapes(compare, case, shape):
    """Gives the right output in eval mode, whatever the sizes."""
    check_output(compare, case, lambda cls: cls(shape[1]), shape, torch.float32)


@pytest.mark.task("ResidualBlock")
def test_block_stack(compare, case):
    """Gradients flow back through several blocks in a row."""
    shape = sizes(case, 4, high=7)
    check_gradients(compare, case, lambda cls: nn.Sequential(cls(shape[1]), cls(shape[1])), shape)


@pytest.mark.task("ResidualBlock")
def test_block_training(compare, case):
    """Training updates the weights and the running statistics, and eval mode uses them."""
    shape = sizes(case, 4, high=7)
    check_training(compare, case, lambda cls: cls(shape[1]), shape)


@pytest.mark.task("replace_head")
def test_head_of_any_model(compare, case):
    """Freezes all of the backbone and none of the head, however the model is put together."""
    features, classes, new_classes = sizes(case, 3)

    def scenario(replace_head):
        model = nn.Module()
        model.fc = nn.Linear(features, classes, bias=False).requires_grad_(False)
        model.token = nn.Parameter(torch.zeros(features))
        model.fc1 = nn.Linear(3, features)
        model.gate = nn.Sequential(OrderedDict(fc=nn.Linear(3, 3), norm=nn.LayerNorm(3)))
        returned = replace_head(model.to("meta", torch.float16), new_classes)
        return layout(model) | {"returns the model that it was given": returned is model}

    compare(scenario)


@pytest.mark.task("replace_head")
def test_head_is_fresh(compare, case):
    """The head is always a new nn.Linear, and the backbone keeps its values."""
    channels, classes = sizes(case, 2)

    def scenario(replace_head):
        model = convnet(case, channels, classes)
        old, weight = model.fc, model.fc.weight.clone()
        replace_head(model, classes)
        yield "layout", layout(model)
        yield "the head is a new nn.Linear", model.fc is not old and isinstance(model.fc, nn.Linear)
        yield "weights kept from the old head", (model.fc.weight == weight).sum().item()
        yield "backbone", model[:-1].state_dict()

    compare(scenario)


@pytest.mark.task("replace_head")
def test_head_training(compare, case):
    """Only the head changes in training, also after it is replaced a second time."""
    channels, *classes = sizes(case, 3)

    def scenario(replace_head):
        model = convnet(case, channels)
        for n, count in enumerate(classes, 1):
            replace_head(model.train(), count)
            randomised(case, model.fc)
            for label, seen in training(case, model, (4, 2, 3, 6)):
                yield f"head {n}, {label}", seen

    compare(scenario)


@pytest.mark.task("Frozen")
def test_frozen_holds_the_module(compare, case):
    """Freezes the very module that it is given, at once."""
    channels, classes = sizes(case, 2)

    def scenario(Frozen):
        module = convnet(case, channels, classes)
        frozen = Frozen(module)
        yield "holds the module itself", frozen.module is module
        yield "output", frozen(case.randn(2, 2, 4, 5))
        yield "moved", layout(frozen.to("meta"))

    compare(scenario)


@pytest.mark.task("Frozen")
def test_frozen_inside_a_model(compare, case):
    """Stays as it is while the layers before and after it learn."""
    channels, features = sizes(case, 2)

    def scenario(Frozen):
        first, last = randomised(case, nn.Conv2d(3, 2, 1)), randomised(case, nn.Linear(features, 2))
        model = nn.Sequential(first, Frozen(convnet(case, channels, features)), last)
        yield from training(case, model.eval().train(), (3, 3, 4, 5))

    compare(scenario)


@pytest.mark.task("Frozen")
def test_frozen_through_mode_changes(compare, case):
    """Gives the same results through any changes of mode, and train() returns the wrapper."""
    examples, features = sizes(case, 2)

    def scenario(Frozen):
        module = randomised(case, nn.Sequential(nn.Dropout(), nn.BatchNorm1d(features)))
        frozen = Frozen(module)
        for n, mode in enumerate([False, True, True, False], 1):
            returned = frozen.train(mode=mode)
            flags = {"training": frozen.training, "returns the wrapper": returned is frozen}
            yield f"call {n}", flags | {"modes": modes(module)}
            x = case.randn(examples, features, requires_grad=True)
            yield f"after call {n}", gradients(case, frozen, x)

    compare(scenario)


@pytest.mark.task("ResNet18")
@pytest.mark.parametrize("shape", [(1, 3, 71, 34), (2, 3, 9, 9)])
def test_resnet_logits(compare, case, shape):
    """Gives the right logits in eval mode for images and batches of any size."""
    width, classes = sizes(case, 2, 3, 6)
    check_output(compare, case, lambda cls: cls(num_classes=classes, width=width), shape)


@pytest.mark.task("ResNet18")
def test_resnet_last_stage(compare, case):
    """A pair of blocks gives the right output on its own."""
    width, rows, columns = sizes(case, 3, high=6)
    check_stage(compare, case, "layer4", width, (3, 4 * width, rows, columns))


@pytest.mark.task("ResNet18")
def test_resnet_training(compare, case):
    """A step of training updates every weight and every running statistic."""
    (classes,) = sizes(case, 1)

    def build(ResNet18):
        return ResNet18(num_classes=classes, width=2)

    def scenario(ResNet18):
        yield from training(case, randomised(case, build(ResNet18)), (3, 3, 33, 35), steps=1)

    check_layout(compare, case, build)
    compare(scenario)


@pytest.mark.task("ResNet18")
def test_resnet_new_head(compare, case):
    """Works with another head in place of fc, and passes gradients back to the image."""
    (classes,) = sizes(case, 1)

    def scenario(ResNet18):
        model = ResNet18(width=3).requires_grad_(False)
        model.fc = nn.Linear(24, classes)
        image = case.randn(1, 3, 35, 20, requires_grad=True)
        return gradients(case, randomised(case, model).eval(), image)

    check_layout(compare, case, lambda ResNet18: ResNet18(width=3))
    compare(scenario)
