"""The checks as other graders run them: in the student's process. It is copied beside theirs."""

import json
import pkgutil
from pathlib import Path
from typing import Any

import torch
from workload import SCENARIOS, TOLERANCE, seeded

REFERENCES = json.loads(Path(__file__).with_name("references.json").read_bytes())


def check(name: str, i: int, implementation: Any) -> None:
    scenario, reference = seeded(SCENARIOS[name], i), pkgutil.resolve_name(REFERENCES[name])
    torch.testing.assert_close(scenario(implementation), scenario(reference), **TOLERANCE)
