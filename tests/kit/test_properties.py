"""Seeded property tests of the engine's own parsers and arithmetic."""

import contextlib
from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from grader.course.model import Task
from grader.judge import scoring, wording
from grader.judge.checks import Check
from grader.judge.compare import Tolerance, differences
from grader.points import total
from grader.run import capture, observations
from grader.submission.program import Program

ARRAYS = hnp.arrays(
    st.sampled_from([np.float32, np.float64, np.int64, np.uint8, np.bool_]),
    hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3),
)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | ARRAYS
    | ARRAYS.map(torch.tensor),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3)
    ),
    max_leaves=6,
)
GOOD = 'def good{0}(x):\n    """A docstring.\n\nUnindented.\n    """\n    return x + {0}\n'
JUNK = st.lists(
    st.sampled_from(["(", ")", "[", "'", '"""', ":", "if ", "x", " ", "\n    ", "\\", "="])
)


def observed(value):
    return observations.decode(capture.encode(value, 2**20, labelled=False))


@given(VALUES)
def test_an_observation_equals_itself(value):
    assert not list(differences(observed(value), observed(value), Tolerance()))


@given(VALUES, VALUES)
def test_any_difference_can_be_put_into_words(got, expected):
    for difference in differences(observed(got), observed(expected), Tolerance()):
        assert wording.of_difference(difference, "torch").status == "failed"


@given(hnp.arrays(np.float64, (2, 3), elements=st.floats(-1e6, 1e6)), st.integers(0, 5))
def test_one_wrong_element_is_found(expected, position):
    got = expected.copy()
    got.flat[position] += 1
    [difference] = differences(observed(got), observed(expected), Tolerance())
    assert difference.index == divmod(position, 3)


@given(VALUES, st.data())
def test_a_damaged_reply_is_refused_or_is_plain_data(value, data):
    message = bytearray(capture.encode(value, 2**20, labelled=False))
    message[data.draw(st.integers(0, len(message) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(ValueError):
        damaged = observations.decode(bytes(message))
        for difference in differences(damaged, observed(value), Tolerance()):
            assert wording.of_difference(difference, "torch").cause


@pytest.mark.filterwarnings("ignore:.*escape sequence")
@given(JUNK, st.integers(0, 2))
def test_a_syntax_error_spoils_no_other_definition(junk, position):
    parts = [GOOD.format(n) for n in range(2)]
    parts.insert(position, f"def bad():\n    {''.join(junk)} ?\n")
    program = Program("a.py", "\n".join(parts))
    for n in range(2):
        namespace = {}
        exec(program.definition(f"good{n}").code, namespace)
        assert namespace[f"good{n}"](1) == 1 + n


@given(
    st.integers(1, 10_000),
    st.integers(1, 99),
    st.lists(st.tuples(st.booleans(), st.sampled_from([0.1, 1, 3, 1000])), min_size=1),
)
def test_only_passing_every_check_earns_all_points(hundredths, percent, kinds):
    task = Task("m", "t", hundredths / 100)
    checks = [Check(str(n), "cpu", task, *kind, "", "") for n, kind in enumerate(kinds)]
    shares = list(scoring.shares(checks, percent / 100).values())
    assert sum(shares) == Fraction(hundredths, 100)
    assert total(shares) == task.points
    assert total(sorted(shares)[1:]) < task.points
