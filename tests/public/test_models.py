from collections import UserDict

import pytest
import torch
from torch import nn

from support.models import (
    check_dropout,
    check_gradients,
    check_output,
    check_stage,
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


@pytest.mark.task("LinearRegression")
def test_regression_parameters(compare, case):
    """Has the parameters weight and bias, at zero, on the device that it is given."""

    def scenario(LinearRegression):
        for device in (case.device, "meta"):
            model = LinearRegression(3, device=device)
            yield f"device={device!r}", layout(model) | {"values": model.state_dict()}

    compare(scenario)


@pytest.mark.task("LinearRegression")
@pytest.mark.parametrize("examples", [5, 1])
def test_regression_gradients(compare, case, examples):
    """Predicts one number for each example, and gradients reach both parameters."""
    check_gradients(compare, case, lambda cls: cls(3), (examples, 3))


@pytest.mark.task("StandardizedRegression")
def test_standardized_state(compare, case):
    """Holds a layer and two buffers, with the dtype and the device of the statistics."""

    def scenario(cls):
        for device in (case.device, "meta"):
            mean, std = case.randn(3).to(device), case.randn(3).exp().to(device)
            yield f"statistics on {device}", layout(cls(mean, std))

    compare(scenario)


@pytest.mark.task("StandardizedRegression")
def test_standardized_gradients(compare, case):
    """Standardises its input, then applies the layer."""
    check_gradients(compare, case, standardized(3), (5, 3))


@pytest.mark.task("StandardizedRegression")
def test_standardized_copies(compare, case):
    """Keeps the statistics that it is given, as copies of its own."""

    def scenario(cls):
        mean, std = case.randn(2).clone(), case.randn(2).exp()
        model = cls(mean, std)
        yield "the model's statistics", {"mean": model.mean, "std": model.std}
        randomised(case, model)
        yield "the caller's statistics after load_state_dict", {"mean": mean, "std": std}

    compare(scenario)


@pytest.mark.task("sequential_classifier")
def test_sequential_layers(compare):
    """Is an nn.Sequential of four layers, with weights at positions 1 and 3."""

    def scenario(make):
        model = make((2, 3), 5, 4)
        yield "is an nn.Sequential", isinstance(model, nn.Sequential)
        yield "number of layers", len(list(model.children()))

    compare(scenario)
    compare(lambda make: layout(make((2, 3), 5, 4).cpu()))


@pytest.mark.task("sequential_classifier")
def test_sequential_gradients(compare, case):
    """Maps a batch of images to logits, with the right gradients."""
    check_gradients(compare, case, lambda make: make((2, 3, 5), 7, 4), (6, 2, 3, 5))


@pytest.mark.task("MLP")
@pytest.mark.parametrize("sizes", [[3, 2], [3, 7, 5, 4]], ids=str)
def test_mlp_gradients(compare, case, sizes):
    """Registers every layer, and gives the right output and gradients."""
    check_gradients(compare, case, lambda MLP: MLP(sizes), (6, 3))


@pytest.mark.task("MLP")
def test_mlp_dropout(compare, case):
    """Drops hidden values in training mode, and none in eval mode."""
    check_dropout(compare, case, depth=2, p=0.2)


@pytest.mark.task("save_weights")
def test_save_contents(compare, case):
    """The file holds every parameter and buffer, by name."""

    def scenario(save_weights):
        path = case.folder() / "weights.pt"
        save_weights(convnet(case), path)
        return {"the file": saved(path)}

    compare(scenario)


@pytest.mark.task("save_weights")
def test_save_leaves_the_model(compare, case):
    """Takes a path as a string too, and the model keeps its weights, device and mode."""

    def scenario(save_weights):
        model, path = randomised(case, nn.Linear(3, 2)), str(case.folder() / "weights.pt")
        save_weights(model, path)
        return {"the file": saved(path), "state_dict": model.state_dict(), "mode": modes(model)}

    compare(scenario)


@pytest.mark.task("load_weights")
@pytest.mark.parametrize("write", [file_of, file_from_another_gpu])
def test_load_values(compare, case, write):
    """Copies in parameters and buffers, wherever they were saved, and keeps the model's dtype."""

    def scenario(load_weights):
        model = convnet(case)
        load_weights(model, write(case, convnet(case, dtype=torch.float32).state_dict()))
        return {"state_dict": model.state_dict(), "modes": modes(model)}

    compare(scenario)


@pytest.mark.task("load_weights")
def test_load_refuses(compare, case):
    """Loads a file that fits, but not one that lacks a name or holds an untrusted object."""

    def scenario(load_weights):
        model = randomised(case, nn.Linear(3, 2))
        state = {"weight": case.randn(2, 3), "bias": case.randn(2)}
        load_weights(model, file_of(case, state))
        yield "after a file that fits", model.state_dict()
        lacking = file_of(case, {"weight": state["weight"]})
        yield "a file without the bias", case.raised(lambda: load_weights(model, lacking))
        untrusted = file_of(case, UserDict(state))
        raised = case.raised(lambda: load_weights(model, untrusted))
        yield "refuses a file that holds a UserDict", raised != "no exception"

    compare(scenario)


@pytest.mark.task("ResidualBlock")
def test_block_output(compare, case):
    """Has the four named layers, and gives the right output in eval mode."""
    check_output(compare, case, lambda cls: cls(3), (2, 3, 5, 7))


@pytest.mark.task("ResidualBlock")
def test_block_gradients(compare, case):
    """In training mode, gradients flow through the layers and through the shortcut."""
    check_gradients(compare, case, lambda cls: cls(2), (3, 2, 4, 4))


@pytest.mark.task("replace_head")
def test_head_is_replaced(compare, case):
    """Returns the same model, with a frozen backbone and a head that can learn the new classes."""

    def scenario(replace_head):
        model = convnet(case, dtype=torch.float32)
        returned = replace_head(model, 7)
        return layout(model) | {"returns the model that it was given": returned is model}

    compare(scenario)


@pytest.mark.task("replace_head")
def test_head_follows_the_model(compare, case):
    """The new head has the dtype and the device of the old one."""

    def scenario(replace_head):
        for device in (case.device, "meta"):
            model = convnet(case).to(device)
            replace_head(model, 2)
            yield f"the head of a float64 model on {device}", layout(model.fc)

    compare(scenario)


@pytest.mark.task("replace_head")
def test_only_the_head_learns(compare, case):
    """Training changes the head, but neither the backbone's weights nor its statistics."""

    def scenario(replace_head):
        model = convnet(case)
        replace_head(model, 2)
        randomised(case, model.fc)
        yield "modes", {name: mode for name, mode in modes(model).items() if name != "fc"}
        yield from training(case, model, (3, 2, 5, 4))

    compare(scenario)


@pytest.mark.task("Frozen")
def test_frozen_at_once(compare, case):
    """A newly wrapped module has frozen parameters and is in eval mode."""

    def scenario(Frozen):
        frozen = Frozen(convnet(case))
        yield "parameters", layout(frozen)
        yield "modes", modes(frozen.module)
        yield "output", frozen(case.randn(3, 2, 5, 4))

    compare(scenario)


@pytest.mark.task("Frozen")
def test_frozen_modes(compare, case):
    """The wrapper follows train() and eval() and returns itself, and the module stays in eval."""

    def scenario(Frozen):
        module = convnet(case)
        frozen = Frozen(module)
        for call in ("eval", "train"):
            returned = getattr(frozen, call)()
            wrapper = {"training": frozen.training, "is returned": returned is frozen}
            yield f"after {call}()", {"the wrapper": wrapper, "the module": modes(module)}

    compare(scenario)


@pytest.mark.task("Frozen")
def test_frozen_gradients(compare, case):
    """Gradients reach the input, but not the wrapped parameters."""

    def scenario(Frozen):
        frozen = Frozen(randomised(case, nn.Linear(3, 2)))
        return gradients(case, frozen, case.randn(4, 3, requires_grad=True))

    compare(scenario)


@pytest.mark.task("ResNet18")
def test_resnet_defaults(compare):
    """Has the names and shapes of torchvision's ResNet-18, at its width and at another."""

    def scenario(ResNet18):
        with torch.device("meta"):
            return {"ResNet18()": layout(ResNet18()), "width 5": layout(ResNet18(width=5))}

    compare(scenario)


@pytest.mark.task("ResNet18")
@pytest.mark.parametrize("name", ["layer1", "layer2"])
def test_resnet_stage(compare, case, name):
    """One pair of blocks gives the right output on its own."""
    check_stage(compare, case, name, width=3, shape=(2, 3, 6, 7))


@pytest.mark.task("ResNet18", weight=2)
def test_resnet_logits(compare, case):
    """Gives the right logits in eval mode, after loading a state_dict."""
    check_output(compare, case, lambda cls: cls(num_classes=5, width=3), (1, 3, 36, 40))
