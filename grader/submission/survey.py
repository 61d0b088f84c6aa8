"""A first look at a submission's source, taken before any of it runs."""

import ast
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import PurePosixPath

from msgspec import Struct

from grader.submission.program import Program
from grader.submission.statements import DEFINITIONS
from grader.submission.tampering import signs_of_tampering

_MOST = 20  # notes, and flags
_QUIET = (*DEFINITIONS, ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign)


class Answer(Struct, frozen=True):
    """Where a task is defined."""

    file: str
    line: int
    attempted: bool


class Survey(Struct):
    answers: dict[str, Answer] = {}  # by task id
    notes: list[str] = []
    flags: list[str] = []


def survey(
    programs: Sequence[Program], modules: dict[str, list[str]], wanted: Sequence[str]
) -> Survey:
    """Find the tasks of the `wanted` modules. `modules` has the whole course's task names."""
    found, used = Survey(), dict[Program, list[str]]()
    for module in wanted:
        ranks = {p: rank for p in programs if (rank := _rank(p, module, modules))}
        if not ranks:
            continue
        best = max(ranks, key=ranks.__getitem__)
        used.setdefault(best, []).extend(modules[module])
        for name in modules[module]:
            if statement := best.definition(name):
                answer = Answer(best.file, statement.line, not statement.is_stub)
                found.answers[f"{module}.{name}"] = answer
        rivals = [
            p.file for p in ranks if ranks[p][:2] == ranks[best][:2] and p.lines != best.lines
        ]
        if rivals and ranks[best][0]:
            found.flags.append(f"{best.file} was graded, but {rivals[0]} also answers {module}")
        if rivals or _stem(best) != module.lower():
            found.notes.append(f"{module} was graded from {best.file}.")
    for program, names in used.items():
        found.notes += islice(_left_out(program, names), _MOST)
    if not any(answer.attempted for answer in found.answers.values()):
        others = [m for m in modules if any(_attempts(p, modules[m]) for p in programs)]
        if others := [module for module in others if module not in wanted]:
            found.notes.append(f"This looks like {', '.join(others)}, not {', '.join(wanted)}.")
    signs = (sign for program in programs for sign in signs_of_tampering(program))
    found.flags += islice(dict.fromkeys(signs), _MOST)
    return found


def _rank(program: Program, module: str, modules: dict[str, list[str]]) -> tuple[int, ...]:
    """Work beats a stub; then the module's own name wins, then more work, then a shorter path."""
    named, attempts = _stem(program) == module.lower(), _attempts(program, modules[module])
    if not named and (not attempts or _stem(program) in map(str.lower, modules)):
        return ()
    return attempts > 0, named, attempts, -len(program.file)


def _stem(program: Program) -> str:
    return PurePosixPath(program.file).stem.lower()


def _attempts(program: Program, names: list[str]) -> int:
    statements = filter(None, map(program.definition, names))
    return sum(not (s.is_stub or isinstance(s.node, ast.ImportFrom)) for s in statements)


def _left_out(program: Program, names: list[str]) -> Iterator[str]:
    needed = set(program.needed_for(names))
    for statement in program.statements:
        where, text = f"{program.file}:{statement.line}", program.lines[statement.line - 1][:60]
        if statement in needed or "__main__" in text:
            continue
        if statement.error:
            where = f"{program.file}:{statement.error.lineno}"
            yield f"{where} has a syntax error ({statement.error.msg}), but no task needs it."
        elif not isinstance(statement.node, _QUIET) and len(statement.nodes) > 2:
            yield f"{where} was not run, since no task needs it: {text}"
