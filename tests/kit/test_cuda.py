"""Grading on a real GPU, inside the sandbox. Skipped where there is none."""

import pytest
import torch

from kit_support import FULL, double_that, grade, write_class
from placement_cases import BEYOND_THE_SIMULATION, IMPORTS, RIGHT_EVERYWHERE, WRONG_ON_A_GPU

pytestmark = pytest.mark.skipif(not torch.cuda.device_count(), reason="cuda: not run")

ON_CUDA_ONLY = {
    **WRONG_ON_A_GPU,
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
VALID = RIGHT_EVERYWHERE | BEYOND_THE_SIMULATION | {"libraries": LIBRARIES}


@pytest.fixture(scope="module")
def graded(mini, tmp_path_factory):
    bodies = VALID | {name: body for name, (body, _) in ON_CUDA_ONLY.items()}
    answers = {name: double_that(body, top=IMPORTS) for name, body in bodies.items()}
    return grade(write_class(tmp_path_factory.mktemp("cuda") / "class", answers), mini)


@pytest.mark.parametrize("student", VALID)
def test_right_answers_pass_on_both_devices(graded, student):
    assert graded.scores(student) == FULL, graded.feedback(student)
    assert graded.result(student)["devices"] == {"cpu": "ran", "cuda": "ran"}
    assert graded.task(student)["checks"][0]["devices"] == {"cpu": "passed", "cuda": "passed"}


@pytest.mark.parametrize("student", ON_CUDA_ONLY)
def test_a_failure_on_cuda_costs_the_check_and_nothing_else(graded, student):
    assert graded.scores(student) == FULL | {"basics.double": 0}
    assert "On cuda only" in graded.feedback(student)
    assert ON_CUDA_ONLY[student][1] in graded.feedback(student)
