"""The bundled course as a whole. `grader audit` proves its checks one by one."""

import re
import subprocess
import sys

import numpy as np
from PIL import Image

import grader
from kit_support import ROOT


def test_the_solutions_get_full_marks():
    result = grader.check(submission=ROOT / "solutions", course=ROOT)
    assert result.passed
    assert result.score == result.max_score
    assert len(result.tasks) >= 100
    assert result.flags == result.notes == ()


def test_the_untouched_exercises_get_nothing():
    result = grader.check(course=ROOT, hidden=True)
    assert result.score == 0
    assert {task.status for task in result.tasks} == {"not_attempted"}
    assert result.flags == result.notes == ()


def test_the_example_learns_to_tell_two_colours_apart(tmp_path):
    rng = np.random.RandomState(0)
    for part in ("train", "test"):
        for channel, colour in enumerate(["red", "green"]):
            (tmp_path / part / colour).mkdir(parents=True)
            for number in range(50):
                pixels = rng.randint(200, size=(16, 16, 3)).astype(np.uint8)
                pixels[..., channel] += 40
                Image.fromarray(pixels).save(tmp_path / part / colour / f"{number}.png")
    command = [
        sys.executable,
        "examples/classify.py",
        tmp_path,
        "--resnet-epochs",
        "0",
        "--epochs",
        "6",
    ]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert float(re.findall(r"accuracy ([\d.]+)%", printed)[-1]) > 90
