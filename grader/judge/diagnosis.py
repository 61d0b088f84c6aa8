"""Naming a mistake: finding the one known wrong answer that behaves as the student's does.

Only observations are compared, never code, so it does not matter how the student wrote it.
"""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from grader.judge.compare import Tolerance, differences
from grader.judge.suite import Verdict
from grader.results import Diagnosis


class Symptom(Struct, frozen=True):
    """How one run of a check failed."""

    hidden: bool
    cause: str
    line: int  # of the failed assertion, if that is what failed
    observed: Any


Symptoms = dict[tuple[str, str], Symptom]  # by check and device


def symptoms_of(verdicts: Sequence[Verdict]) -> Symptoms:
    found = {}
    for verdict in verdicts:
        if verdict.failure:
            last = verdict.outcomes[-1:]
            observed = [
                outcome.trouble.detail if outcome.trouble else outcome.value for outcome in last
            ]
            symptom = Symptom(verdict.check.hidden, verdict.failure.cause, verdict.line, observed)
            found[verdict.check.id, verdict.check.device] = symptom
    return found


def diagnose(student: Symptoms, known: Sequence[tuple[Diagnosis, Symptoms]]) -> Diagnosis | None:
    """Go by all checks, else by the public ones as a local run does. If two fit, name neither."""
    for view in (dict, _public):
        fitting = [name for name, symptoms in known if _alike(view(student), view(symptoms))]
        if len(fitting) == 1:
            return fitting[0]
    return None


def _public(symptoms: Symptoms) -> Symptoms:
    return {key: symptom for key, symptom in symptoms.items() if not symptom.hidden}


def _alike(student: Symptoms, mistake: Symptoms) -> bool:
    """The same checks fail, for the same causes, with the same observations.

    Random results differ between two ways of writing one mistake, so failing the same assertion
    counts too. That alone is too little to go on.
    """
    if student.keys() != mistake.keys():
        return False
    certain = False
    for key, ours in student.items():
        theirs = mistake[key]
        if (ours.cause, ours.line) != (theirs.cause, theirs.line):
            return False
        if not any(differences(ours.observed, theirs.observed, Tolerance())):
            certain = True
        elif not ours.line:
            return False
    return certain
