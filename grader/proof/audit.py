"""`grader audit`: every right answer passes, and every wrong one loses marks."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from grader.course import answers
from grader.course.model import Course, Device, Task
from grader.course.stubs import Stub
from grader.jobs import Progress
from grader.judge.bench import Bench
from grader.judge.diagnosis import diagnose
from grader.judge.judge import Judge, with_judge
from grader.judge.suite import Verdict, symptoms_of
from grader.proof.mutants import mutants


@dataclass
class Audit:
    findings: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def summary(self) -> str:
        n = self.counts
        lines = [
            f"{n['tasks']} tasks, {n['checks']} checks, {n['alternatives']} valid alternatives",
            f"{n['mistakes']} named mistakes, of which public checks catch {n['caught in public']}",
        ]
        if n["mistakes for cuda"]:
            lines.append(f"{n['mistakes for cuda']} more need cuda: not run")
        if n["mutants"]:
            lines.append(
                f"{n['mutants']} mutants: {n['killed']} lose marks, {n['equivalent']} are recorded "
                f"as equivalent, {n['mutants for cuda']} need cuda, {n['survivors']} survive"
            )
        if n["reruns"]:
            lines.append(f"{n['reruns']} answers were run again under other secrets")
        return "\n".join([*lines, f"{len(self.findings)} findings"])


def audit(
    *selectors: str,
    course: str | Path | None = None,
    mutate: bool = False,
    secrets: int = 0,
    jobs: int | None = None,
    device: Device = "auto",
    progress: Progress = lambda done, total: None,
) -> Audit:
    """Audit these tasks. With `secrets`, repeat the hidden checks under that many other secrets."""
    found = Course.find(course)
    found.need_solutions("Audits")
    tasks = found.select(selectors)

    def audit_all(judge: Judge) -> Audit:
        whole, one = Audit(), partial(_audit_task, judge, mutate, secrets)
        for part in judge.in_parallel(one, [task.id for task in tasks], jobs):
            whole.findings += part.findings
            whole.counts += part.counts
            progress(whole.counts["tasks"], len(tasks))
        whole.findings.sort(key=lambda finding: finding.partition(":")[0])
        return whole

    with closing(Bench(found, device=device, confine=False)) as bench:
        return with_judge(bench, tasks, audit_all, hidden=True)


def _audit_task(judge: Judge, mutate: bool, secrets: int, task_id: str) -> Audit:
    auditor = _Auditor(judge, judge.bench.course.tasks[task_id])
    auditor.basics()
    auditor.mistakes()
    if mutate:
        auditor.mutants()
    for number in range(secrets):
        with judge.bench.other_secret(f"audit {number}".encode()):
            auditor.hidden_checks_again(f"under audit secret {number}")
    return auditor.audit


class _Auditor:
    def __init__(self, judge: Judge, task: Task) -> None:
        self._judge, self._task, self._course = judge, task, judge.bench.course
        self._try: Callable[..., list[Verdict]] = partial(judge.suite.try_answer, task)
        self._notes = answers.notes_on(self._course, task)
        self._solution = answers.solution_of(self._course, task)
        self._right = {"solution": self._solution} | answers.alternatives(self._course, task)
        self._wrong_in_hidden: dict[str, str] = {}  # mistakes that the public checks let through
        self.audit = Audit()

    def basics(self) -> None:
        task, checks = self._task, self._judge.suite.checks(self._task)
        self.audit.counts.update(
            tasks=1, checks=len({check.id for check in checks}), alternatives=len(self._right) - 1
        )
        if not task.hints:
            self._found("has no hints")
        if not all(
            verdict.failure
            for verdict in self._try(Stub.of(self._course, task.module, [task]).script())
        ):
            self._found("the stub earns points")
        for name, source in self._right.items():
            self._must_pass(name, self._try(source, until_failure=True))

    def mistakes(self) -> None:
        known = self._judge.known_mistakes(self._task)
        written = answers.mistakes(self._course, self._task)
        for (diagnosis, symptoms), (mistake, source) in zip(known, written, strict=True):
            if mistake.needs_cuda and not self._judge.bench.plan.cuda:
                self.audit.counts["mistakes for cuda"] += 1
                continue
            public = any(not symptom.hidden for symptom in symptoms)
            self.audit.counts.update({"mistakes": 1, "caught in public": public})
            if not public:
                self._wrong_in_hidden[mistake.name] = source
            if not symptoms:
                self._found(f"the mistake {mistake.name!r} gets full marks")
                continue
            again = self._try(source)  # as a student's would be: a run of its own
            if broken := next((v.failure for v in again if _is_slip(v)), None):
                self._found(f"the mistake {mistake.name!r} is not valid code: {broken.detail}")
            elif diagnose(symptoms_of(again), known) != diagnosis:
                self._found(f"the mistake {mistake.name!r} cannot be told from the others")

    def mutants(self) -> None:
        notes, counts, alive = self._notes, self.audit.counts, set()
        for name, source in mutants(self._solution):
            if self._try(source, until_failure=True)[-1].failure:
                kind = "killed"
            elif name in notes.equivalent:
                kind = "equivalent"
            elif name in notes.needs_cuda and not self._judge.bench.plan.cuda:
                kind = "mutants for cuda"
            else:
                kind = "survivors"
                self._found(f"a mutant gets full marks: {name}")
            counts.update(["mutants", kind])
            alive |= {name} if kind != "killed" else set()
        for name in notes.equivalent.keys() - alive:
            self._found(f"recorded as equivalent, but no such mutant passes: {name}")

    def hidden_checks_again(self, when: str) -> None:
        """Public checks do not depend on the secret, nor does what they catch."""
        for name, source in self._right.items():
            self._must_pass(f"{name} {when}", self._try(source, only_hidden=True))
        for name, source in self._wrong_in_hidden.items():
            if not any(v.failure for v in self._try(source, only_hidden=True, until_failure=True)):
                self._found(f"the mistake {name!r} gets full marks {when}")
        self.audit.counts["reruns"] += len(self._right) + len(self._wrong_in_hidden)

    def _must_pass(self, name: str, verdicts: list[Verdict]) -> None:
        for verdict in verdicts:
            if failure := verdict.failure:
                where = f"{verdict.check.id} on {verdict.check.device}"
                return self._found(f"{name} fails {where}: {failure.cause} {failure.detail}")

    def _found(self, finding: str) -> None:
        self.audit.findings.append(f"{self._task.id}: {finding}")


def _is_slip(verdict: Verdict) -> bool:
    """Whether an edit broke the code in a way that its author cannot have meant."""
    troubles = [outcome.trouble for outcome in verdict.outcomes if outcome.trouble]
    return any(t.kind == "syntax" or t.name == "NameError" for t in troubles)
