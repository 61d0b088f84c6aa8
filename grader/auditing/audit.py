"""`grader audit`: every right answer passes, and every wrong one loses marks."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from grader.auditing.mutants import mutants
from grader.course import answers
from grader.course.model import Course, Device, Task
from grader.course.stubs import Stub
from grader.judge.diagnosis import diagnose
from grader.judge.judge import Judge, judged
from grader.judge.references import References
from grader.judge.verdicts import Verdict, symptoms_of
from grader.options import RunOptions
from grader.progress import Progress, counted, silent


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
        if n["simulated"] or n["not simulated"]:
            lines.append(
                f"On the simulated GPU, right answers pass {n['simulated']} checks, and "
                f"{n['not simulated']} are not run"
            )
        if n["compared"]:
            lines.append(
                f"{n['compared']} simulated verdicts were compared with those on cuda, and "
                f"{n['disagreements']} disagree"
            )
        else:
            lines.append("cuda: not run, so no simulated verdict was compared with a real one")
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
    progress: Progress = silent,
) -> Audit:
    """Audit these tasks. With `secrets`, repeat the hidden checks under that many other secrets."""
    found = Course.find(course)
    found.need_solutions("Audits")
    tasks = found.select(selectors)

    def audit_all(judge: Judge) -> Audit:
        whole = Audit()
        parts = judge.in_parallel(partial(_audit_task, judge, mutate, secrets), tasks, jobs)
        for part in counted(parts, len(tasks), "Auditing", progress):
            whole.findings += part.findings
            whole.counts += part.counts
        whole.findings.sort(key=lambda finding: finding.partition(":")[0])
        return whole

    return judged(found, tasks, RunOptions(device, hidden=True, simulate=True), audit_all)


def _audit_task(judge: Judge, mutate: bool, secrets: int, task: Task) -> Audit:
    auditor, bench, own = _Auditor(judge, task), judge.bench, judge.bench.references
    auditor.basics()
    auditor.mistakes()
    if mutate:
        auditor.mutants()
    for number in range(secrets):
        bench.references = References(bench.course, own.runner, f"audit {number}".encode())
        auditor.hidden_checks_again(f"under audit secret {number}")
    bench.references = own
    return auditor.audit


class _Auditor:
    def __init__(self, judge: Judge, task: Task) -> None:
        self._judge, self._task, self._course = judge, task, judge.bench.course
        self._try = partial(judge.suite.try_answer, task)
        self._notes = answers.notes_on(self._course, task)
        self._solution = answers.solution_of(self._course, task)
        self._right = {"solution": self._solution} | answers.alternatives(self._course, task)
        self._wrong_in_hidden: dict[str, str] = {}  # mistakes that the public checks let through
        self.audit = Audit()

    def basics(self) -> None:
        task, suite, counts = self._task, self._judge.suite, self.audit.counts
        if misplaced := suite.rehearse(task).misplaced:
            self._found(f"on the simulated GPU, the solution fails {misplaced}")
        checks = {check.id for check in suite.checks(task)}
        counts.update(tasks=1, checks=len(checks), alternatives=len(self._right) - 1)
        if not task.hints:
            self._found("has no hints")
        stub = Stub.of(self._course, task.module, [task]).script()
        if not all(verdict.failure for verdict in self._try(stub)):
            self._found("the stub earns points")
        for name, source in self._right.items():
            verdicts = self._all_verdicts(name, source)
            self._must_pass(name, verdicts)
            simulated = (verdict for verdict in verdicts if verdict.check.simulated)
            counts.update("simulated" if verdict.ran else "not simulated" for verdict in simulated)

    def mistakes(self) -> None:
        known = self._judge.known_mistakes(self._task)
        written = answers.mistakes(self._course, self._task)
        for (diagnosis, symptoms), (mistake, source) in zip(known, written, strict=True):
            if mistake.needs_cuda and not symptoms and not self._judge.bench.config.cuda:
                self.audit.counts["mistakes for cuda"] += 1
                continue
            public = any(not symptom.hidden for symptom in symptoms)
            self.audit.counts.update({"mistakes": 1, "caught in public": public})
            if not public:
                self._wrong_in_hidden[mistake.name] = source
            if not symptoms:
                self._found(f"the mistake {mistake.name!r} gets full marks")
                continue
            again = self._all_verdicts(f"the mistake {mistake.name!r}", source)  # as a student's
            if broken := next((v.failure for v in again if _is_slip(v)), None):
                self._found(f"the mistake {mistake.name!r} is not valid code: {broken.detail}")
            elif diagnose(symptoms_of(again), known) != diagnosis:
                self._found(f"the mistake {mistake.name!r} cannot be told from the others")

    def mutants(self) -> None:
        notes, counts, alive = self._notes, self.audit.counts, set()
        for name, source in mutants(self._solution):
            if any(verdict.failure for verdict in self._try(source)):
                kind = "killed"
            elif name in notes.equivalent:
                kind = "equivalent"
            elif name in notes.needs_cuda and not self._judge.bench.config.cuda:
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
            self._must_pass(f"{name} {when}", [*self._try(source, only_hidden=True)])
        for name, source in self._wrong_in_hidden.items():
            if not any(verdict.failure for verdict in self._try(source, only_hidden=True)):
                self._found(f"the mistake {name!r} gets full marks {when}")
        self.audit.counts["reruns"] += len(self._right) + len(self._wrong_in_hidden)

    def _all_verdicts(self, name: str, source: str) -> list[Verdict]:
        """Where there is a real GPU, each verdict of the simulation must be the same as its."""
        verdicts = [*self._try(source)]
        real = {v.check.id: v for v in verdicts if v.ran and v.check.where == "cuda"}
        for ours in (v for v in verdicts if v.ran and v.check.simulated and v.check.id in real):
            self.audit.counts["compared"] += 1
            if bool(ours.failure) != bool(real[ours.check.id].failure):
                self.audit.counts["disagreements"] += 1
                where = "the simulated GPU, but not on cuda" if ours.failure else "cuda only"
                self._found(f"{name} fails {ours.check.id} on {where}")
        return verdicts

    def _must_pass(self, name: str, verdicts: list[Verdict]) -> None:
        for verdict in verdicts:
            if failure := verdict.failure:
                where = f"{verdict.check.id} on {verdict.check.where}"
                return self._found(f"{name} fails {where}: {failure.cause} {failure.detail}")

    def _found(self, finding: str) -> None:
        self.audit.findings.append(f"{self._task.id}: {finding}")


def _is_slip(verdict: Verdict) -> bool:
    """Whether an edit broke the code in a way that its author cannot have meant."""
    troubles = [outcome.trouble for outcome in verdict.outcomes if outcome.trouble]
    return any(t.kind == "syntax" or t.name == "NameError" for t in troubles)
