"""A first look at a submission's source, taken before any of it runs."""

import ast
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import PurePosixPath

from msgspec import Struct

from grader.submission.magics import magic_of
from grader.submission.program import Program
from grader.submission.statements import DEFINITIONS, Statement
from grader.submission.tampering import signs_of_tampering

_MOST = 20  # notes, and flags
_NOT_WORTH_A_NOTE = ("__main__", "grader.check(")


class Answer(Struct, frozen=True):
    """Where a task is defined."""

    file: str
    place: str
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
        ranks = _candidates(programs, module, modules)
        ranked = sorted(ranks, key=ranks.__getitem__, reverse=True)
        for name in modules[module]:
            attempts = [program for program in ranked if _attempt(program, name)]
            for best in (attempts or [p for p in ranked if p.definition(name)])[:1]:
                statement = best.definition(name)
                assert statement
                answer = Answer(best.file, best.place(statement.line), not statement.is_stub)
                found.answers[f"{module}.{name}"] = answer
                used.setdefault(best, []).append(name)
                peers = [p for p in attempts if p is not best and ranks[p][0] == ranks[best][0]]
                if rival := next((p for p in peers if _code(p, name) != _code(best, name)), None):
                    both = f"{best.file} was graded, but {rival.file} also answers {module}"
                    found.flags.append(both)
                    found.notes.append(f"{both}. Keep one of the two.")
                elif _stem(best) != module.lower():
                    found.notes.append(f"{module} was graded from {best.file}.")
    for program, names in used.items():
        found.notes += islice(_left_out(program, names), _MOST)
    if not any(answer.attempted for answer in found.answers.values()):
        written = [m for m in modules if any(_attempt(p, n) for p in programs for n in modules[m])]
        if unwanted := [module for module in written if module not in wanted]:
            found.notes.append(f"This looks like {', '.join(unwanted)}, not {', '.join(wanted)}.")
    imports = "".join(line for program in used for line in program.lines if "import " in line)
    reachable = (p for p in programs if p in used or _stem(p) in imports or "__init__" in p.file)
    signs = (sign for program in reachable for sign in signs_of_tampering(program))
    found.flags = [*dict.fromkeys(found.flags), *islice(dict.fromkeys(signs), _MOST)]
    found.notes = list(dict.fromkeys(found.notes))
    return found


def _candidates(
    programs: Sequence[Program], module: str, modules: dict[str, list[str]]
) -> dict[Program, tuple[int, ...]]:
    """The module's own name ranks highest, then more work, then a shorter path.

    Files that are named after other modules are looked at only if there is no work elsewhere.
    """
    others = {other.lower() for other in modules} - {module.lower()}
    ranks: dict[Program, tuple[int, ...]] = {}
    for named_otherwise in (False, True):
        for program in (p for p in programs if (_stem(p) in others) == named_otherwise):
            attempts = sum(_attempt(program, name) for name in modules[module])
            if attempts or _stem(program) == module.lower():
                ranks[program] = _stem(program) == module.lower(), attempts, -len(program.file)
        if any(rank[1] for rank in ranks.values()):
            break
    return ranks


def _stem(program: Program) -> str:
    return PurePosixPath(program.file).stem.lower()


def _attempt(program: Program, name: str) -> bool:
    """Importing the name is no work of the file's own."""
    found = program.definition(name)
    return found is not None and not found.is_stub and not isinstance(found.node, ast.ImportFrom)


def _code(program: Program, name: str) -> str:
    statement = program.definition(name)
    return ast.dump(statement.node) if statement and statement.node else ""


def _left_out(program: Program, names: list[str]) -> Iterator[str]:
    candidates = [s for s in program.statements if s.error or _does_something(s)]
    needed = set(program.needed_for(names)) if candidates else set()
    for statement in candidates:
        text = program.text(statement.line)
        if statement in needed or any(words in text for words in _NOT_WORTH_A_NOTE):
            continue
        if error := statement.error:
            where = program.place(error.lineno or statement.line)
            yield f"{where} has a syntax error ({error.msg}), but no task needs it."
        else:
            yield f"{program.place(statement.line)} was not run, as no task needs it: {text[:60]}"


def _does_something(statement: Statement) -> bool:
    """Whether a student might wonder why it had no effect."""
    if isinstance(statement.node, (*DEFINITIONS, ast.Import, ast.ImportFrom)):
        return False
    acts = any(isinstance(node, ast.Call | ast.While | ast.For) for node in statement.nodes)
    return acts and not magic_of(statement.node)
