"""The simulated GPU against a record of which calls a real one accepts.

On a machine with a GPU, `make devices` writes the record and then runs these tests.
"""

import itertools
import json
import re
import warnings
from pathlib import Path

import pytest
import torch

from grader.run.simulation.patches import CudaPatches
from grader.run.simulation.places import CannotSimulate
from grader.run.simulation.rules import Misplaced

RECORD = Path(__file__).with_name("mixed-devices.json")
MAKERS = {  # by the first letter of an argument's name
    "v": lambda: torch.full((3,), 0.5),
    "m": lambda: torch.eye(3),
    "n": lambda: torch.tensor(0.5),
    "i": lambda: torch.arange(3),
    "k": lambda: torch.tensor(1),
    "b": lambda: torch.tensor([True, False, True]),
}
ELEMENTWISE = """
    add sub mul div pow remainder fmod floor_divide maximum minimum max min fmax atan2 hypot
    logaddexp xlogy copysign eq lt ge isclose logical_and clamp_min clamp_max dist add_ mul_ copy_
"""
OTHERS = """
    v1.dot(v2); v1.outer(v2); m1 @ m2; m1 @ v1; m1.addmm(m2, m3); m1.addmm(m2, m3, alpha=n1)
    v1.equal(v2); n1.equal(n2); v1.allclose(v2); v1.clamp(max=n1); v1.lerp(v2, n1); v1.fill_(n1)
    v1.addcmul(v2, n1); torch.where(b1, v1, v2); torch.where(b1, v1, n1); v1.masked_fill(b1, n1)
    v1.masked_select(b1); torch.cat([v1, v2]); torch.stack([n1, n2]); v1.gather(0, i1)
    v1.index_select(0, i1); v1.index_select(0, k1); v1.scatter(0, i1, v2); v1.index_add(0, i1, v2)
    v1.take(i1); v1.take_along_dim(i1, 0); v1[i1]; v1[b1]; v1[k1]; v1[:k1]; m1[i1, i2]
    v1.__setitem__(i1, v2); v1.__setitem__(i1, n1); v1.__setitem__(b1, n1)
    v1.__setitem__(slice(3), v2); v1.__setitem__([0, 1, 2], v2); v1.repeat(k1); v1.topk(k1)
    v1.repeat_interleave(i1); v1.tensor_split(i1); v1.quantile(n1); torch.isin(i1, i2)
    torch.bucketize(v1, v2); torch.searchsorted(v1, n1); i1.bincount(v1); torch.normal(v1, v2)
    torch.cdist(m1, m2); torch.einsum("i,i", v1, v2); torch.linalg.solve(m1, v1); v1.expand_as(v2)
    torch._foreach_add_([v1], [v2]); torch._foreach_mul_([v1], n1); F.linear(m1, m2, v1)
    F.embedding(i1, m1); F.embedding(k1, m1); F.cross_entropy(m1, i1); F.cross_entropy(v1, k1)
    F.mse_loss(v1, v2); F.mse_loss(n1, n2); F.binary_cross_entropy(v1, v2)
    F.layer_norm(m1, [3], v1); F.batch_norm(m1, v1, v2); F.conv1d(m1, m2[None])
    F.scaled_dot_product_attention(m1, m2, m3); F.cosine_similarity(m1, m2)
"""
CALLS = [
    *(f"{a}1.{name}({b}2)" for name in ELEMENTWISE.split() for a, b in ("vv", "vn", "nn")),
    *(call.strip() for call in re.split(r"[;\n]", OTHERS.strip())),
]


def arguments(call):
    return sorted(set(re.findall(r"\b[vmnikb]\d\b", call)))


def mixes():
    """Each call, with each way of having some of its arguments on the GPU, but not all."""
    for call in CALLS:
        for count in range(1, len(names := arguments(call))):
            yield from ((call, on_gpu) for on_gpu in itertools.combinations(names, count))


def make(call, on_gpu):
    given = {n: MAKERS[n[0]]().to("cuda" if n in on_gpu else "cpu") for n in arguments(call)}
    with warnings.catch_warnings(action="ignore"):
        result = eval(call, {"torch": torch, "F": torch.nn.functional}, given)
    return result.device.type if isinstance(result, torch.Tensor) else "accepted"


def real(call, on_gpu):
    try:
        return make(call, on_gpu)
    except (RuntimeError, TypeError, ValueError, IndexError):
        return "refused"


@pytest.fixture(scope="module")
def simulated():
    """Each mix's outcome, or None where the simulation cannot tell."""
    found = {}
    with pytest.MonkeyPatch.context() as restore:
        for module in (torch.cuda, torch.accelerator):
            for name, value in list(vars(module).items()):
                if callable(value):
                    restore.setattr(module, name, value)
        patches = CudaPatches()
        for call, on_gpu in mixes():
            try:
                with patches.with_gpu(lambda: None):
                    outcome = make(call, on_gpu)
            except Misplaced:
                outcome = "refused"
            except CannotSimulate:
                outcome = None
            found[f"{call} with {' '.join(on_gpu)}"] = outcome
    return found


def test_the_simulation_has_a_verdict_on_most_mixes(simulated):
    assert len(simulated) > 350
    assert list(simulated.values()).count(None) < len(simulated) / 5
    assert simulated["v1.add(n2) with v1"] == "cuda"
    assert simulated["v1.clamp(max=n1) with v1"] == "refused"


@pytest.mark.skipif(not RECORD.exists(), reason="no real GPU has been recorded")
def test_the_simulation_agrees_with_the_record(simulated):
    recorded = json.loads(RECORD.read_text())["calls"]
    known = {mix: outcome for mix, outcome in simulated.items() if outcome}
    assert known == {mix: recorded[mix] for mix in known}


if __name__ == "__main__":
    machine = {"gpu": torch.cuda.get_device_name(), "torch": torch.__version__}
    calls = {f"{call} with {' '.join(on_gpu)}": real(call, on_gpu) for call, on_gpu in mixes()}
    RECORD.write_text(json.dumps(machine | {"calls": calls}, indent=1) + "\n")
