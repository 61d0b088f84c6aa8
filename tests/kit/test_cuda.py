"""Grading on a real GPU, inside the sandbox. Skipped where there is none."""

import pytest
import torch

from kit_support import FULL, RIGHT, double_that, grade, write_class

pytestmark = pytest.mark.skipif(not torch.cuda.device_count(), reason="cuda: not run")

ON_CUDA_ONLY = {
    "stray-tensor": ("return x * torch.full(x.shape, 2.0, dtype=x.dtype)", "two devices"),
    "left-on-cpu": ("return 2 * x.cpu()", "wrong device"),
    "device-assert": (
        "if x.is_cuda: x[torch.tensor([99], device=x.device)].tolist()\nreturn 2 * x",
        "device-side assert",
    ),
    "gpu-hog": (
        "if x.is_cuda: torch.empty(2**30, device=x.device)\nreturn 2 * x",
        "memory limit",
    ),
}
LIBRARIES = """
if x.is_cuda:
    assert not torch.backends.cudnn.allow_tf32
    image = torch.ones(1, 1, 4, 4, device=x.device, requires_grad=True)
    torch.conv2d(image, image).sum().backward()
    torch.linalg.inv(torch.eye(3, device=x.device))
    torch.lgamma(image)  # compiled on first use
    torch.ones(3).pin_memory()
return 2 * x
"""


@pytest.fixture(scope="module")
def graded(mini, tmp_path_factory):
    answers = {name: double_that(body) for name, (body, _) in ON_CUDA_ONLY.items()}
    answers |= {"right": RIGHT, "libraries": double_that(LIBRARIES)}
    return grade(write_class(tmp_path_factory.mktemp("cuda") / "class", answers), mini)


@pytest.mark.parametrize("student", ["right", "libraries"])
def test_right_answers_pass_on_both_devices(graded, student):
    assert graded.scores(student) == FULL, graded.feedback(student)
    assert graded.result(student)["devices"] == {"cpu": "ran", "cuda": "ran"}
    assert graded.task(student)["checks"][0]["devices"] == {"cpu": "passed", "cuda": "passed"}


@pytest.mark.parametrize("student", ON_CUDA_ONLY)
def test_a_failure_on_cuda_costs_the_check_and_nothing_else(graded, student):
    assert graded.scores(student) == FULL | {"basics.double": 0}
    assert "On cuda only" in graded.feedback(student)
    assert ON_CUDA_ONLY[student][1] in graded.feedback(student)
