from functools import partial

import pytest
import torch

from support import training as scenarios

PIXELS = {"rtol": 1e-3, "atol": 1e-4}  # float32, summed in any order over several steps


@pytest.mark.task("thermometer_gradient")
@pytest.mark.parametrize("data", [{"dtype": torch.float32}, {"readings": 5}])
def test_gradient(compare, case, data):
    """Gives the gradient of the mean squared error."""
    compare(partial(scenarios.gradient, case, **data))


@pytest.mark.task("fit_by_hand")
@pytest.mark.parametrize("epochs", [1, 5])
def test_fit_by_hand(compare, case, epochs):
    """Descends on the lesson's data, and leaves the starting parameters alone."""
    compare(partial(scenarios.by_hand, case, lr=0.01, epochs=epochs))


@pytest.mark.task("fit_with_optimizer")
@pytest.mark.parametrize("optimizer", ["SGD", "Adam"])
def test_fit_with_optimizer(compare, case, optimizer):
    """Takes one step an epoch on the lesson's data."""
    compare(partial(scenarios.with_optimizer, case, optimizer=optimizer, epochs=[4]))


@pytest.mark.task("fit_with_optimizer")
def test_fit_with_an_old_gradient(compare, case):
    """A gradient from before the call does not count."""
    compare(partial(scenarios.with_optimizer, case, optimizer="SGD", epochs=[2], used=True))


@pytest.mark.task("make_train_step")
def test_steps(compare, case):
    """Each call takes one step and returns its loss."""
    compare(partial(scenarios.steps, case, optimizer="SGD", sizes=[6, 6, 4]))


@pytest.mark.task("make_train_step")
def test_steps_on_a_used_model(compare, case):
    """Works when other code leaves the model in evaluation mode and with gradients."""
    compare(partial(scenarios.steps, case, optimizer="SGD", sizes=[6, 5], used=True))


@pytest.mark.task("train_epoch")
def test_epoch(compare, case):
    """Steps once a batch, and averages the loss over samples when the last batch is short."""
    compare(partial(scenarios.epochs, case, optimizer="SGD", sizes=[6, 6, 3]))


@pytest.mark.task("train_epoch")
def test_epoch_on_a_used_model(compare, case):
    """Takes an iterator, and a model in evaluation mode that has old gradients."""
    compare(partial(scenarios.epochs, case, optimizer="Adam", sizes=[5, 5], source=iter, used=True))


@pytest.mark.task("train_epoch")
def test_epoch_frees_graphs(observe, case):
    """Keeps no graphs of past batches alive."""
    counts = observe(partial(scenarios.live_graphs, case, batches=6))
    assert len(counts) == 6, "Compute the loss once for each batch."
    assert max(counts) <= 3, "Graphs pile up: keep each loss as a number, not as a tensor."


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "trains",
    [
        pytest.param(True, marks=pytest.mark.task("train_epoch")),
        pytest.param(False, marks=pytest.mark.task("evaluate")),
    ],
)
def test_batches_are_moved(compare, case, trains):
    """Moves inputs and targets to the device that it is given, here "meta"."""
    compare(partial(scenarios.devices_seen, case, trains=trains))


@pytest.mark.task("evaluate")
def test_evaluate_while_training(compare, case):
    """Averages over samples, records no graph, and returns the model to training mode."""
    compare(partial(scenarios.evaluation, case, sizes=[6, 6, 2], training=True, classes=True))


@pytest.mark.task("evaluate")
def test_evaluate_an_iterator(compare, case):
    """Reads an iterator once, and leaves a model in evaluation mode if it came that way."""
    compare(partial(scenarios.evaluation, case, sizes=[4, 4], training=False, source=iter))


@pytest.mark.task("train_accumulating")
@pytest.mark.parametrize(
    "options",
    [
        {"sizes": [4, 4, 4, 4], "group_size": 2},
        {"sizes": [4, 4, 4, 4, 3], "group_size": 3},
        {"sizes": [5, 3], "group_size": 2, "source": iter, "used": True},
    ],
)
def test_accumulation(compare, case, options):
    """Backpropagates batch by batch, and steps once a group on the mean over its samples."""
    compare(partial(scenarios.accumulation, case, optimizer="SGD", **options))


@pytest.mark.task("EarlyStopping")
def test_patience(compare, case):
    """Stops after `patience` epochs in a row without improvement."""
    compare(partial(scenarios.stopping, case, losses=[3.0, 3.5, 2.0, 2.5, 2.0], patience=2))


@pytest.mark.task("EarlyStopping")
def test_min_delta(compare, case):
    """A gain of less than `min_delta` is no improvement."""
    losses = [3.0, 2.75, 2.25, 2.0, 2.5]
    compare(partial(scenarios.stopping, case, losses=losses, patience=2, min_delta=0.5))


@pytest.mark.task("EarlyStopping")
def test_restore(compare, case):
    """Brings back the parameters and buffers of the best epoch."""
    compare(partial(scenarios.stopping, case, losses=[3.0, 1.0, 2.0, "restore"], patience=5))


@pytest.mark.task("save_checkpoint")
@pytest.mark.parametrize(("optimizer", "epochs"), [("momentum", [1]), ("Adam", [1, 2])])
def test_save(compare, case, optimizer, epochs):
    """The file holds the whole state of the run. Generators are shown by their next numbers."""
    compare(partial(scenarios.saving, case, optimizer=optimizer, epochs=epochs))


@pytest.mark.task("load_checkpoint")
def test_load(compare, case):
    """Restores the model, the optimizer, the scheduler and the random generators."""
    compare(partial(scenarios.loading, case, epoch=3))


@pytest.mark.task("load_checkpoint")
def test_load_onto_another_device(compare, case):
    """Loads a file that was written on the CPU, wherever the model is."""
    compare(partial(scenarios.loading, case, epoch=4, written_on="the CPU"))


@pytest.mark.cpu_only
@pytest.mark.task("load_checkpoint")
def test_load_from_a_missing_gpu(compare, case):
    """Loads a file that was written on a GPU that this machine lacks."""
    compare(partial(scenarios.loading, case, epoch=5, written_on="a missing GPU"))


@pytest.mark.task("fine_tune")
@pytest.mark.parametrize(
    "options",
    [
        {"epochs": 1, "frozen_epochs": 1},
        {"epochs": 3, "frozen_epochs": 1},
        {"epochs": 2, "frozen_epochs": 1, "used": True, "frozen": True},
    ],
)
def test_fine_tune(compare, case, options):
    """Trains the head alone while the backbone is frozen, then both at their own rates."""
    compare(partial(scenarios.tuning, case, sizes=[6, 5], head_lr=0.1, backbone_lr=0.02, **options))


@pytest.mark.task("train_classifier")
@pytest.mark.parametrize("used", [False, True])
def test_classifier(compare, case, used):
    """Trains a small convolutional network on one batch, and predicts for new images."""
    options = {"shape": (4, 5, 3), "count": 6, "batch_size": 6, "used": used}
    compare(partial(scenarios.classifying, case, **options), **PIXELS)


@pytest.mark.task("train_classifier")
def test_classifier_shuffles(compare, case):
    """Every epoch visits each image once, with its label, in a new order."""
    compare(partial(scenarios.shuffling, case, count=23, batch_size=5))
