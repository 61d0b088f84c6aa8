"""Reading a solved project with a pytest suite. The suite is kept as it is."""

import ast
import difflib
import re
import tomllib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from grader.course.regions import has_regions
from grader.errors import InputError
from grader.importing.draft import Draft, DraftCheck, DraftTask, identifier, some_of, unique
from grader.importing.hiding import hide_answers, without_tests
from grader.importing.suite import (
    HIDDEN_PATH,
    Definition,
    Test,
    Trees,
    is_of_suite,
    needed_to_import,
    reached_from,
    tests_in,
)
from grader.submission.members import folder_members, is_clutter
from grader.submission.source import source_of

_BUILT = re.compile(r"(?:build|dist|venv|env|[^/]*\.egg-info)/")


def read(folder: Path) -> Draft:
    paths = (member.path for member in folder_members(folder) if member.open)
    names = [str(path) for path in paths if not (is_clutter(path.name) or _BUILT.match(str(path)))]
    texts = {n: str(source_of((folder / n).read_bytes())) for n in names if n.endswith(".py")}
    trees = {name: _parse(text, folder / name) for name, text in texts.items()}
    tests, code = list(tests_in(trees)), {n: t for n, t in texts.items() if not is_of_suite(n)}
    if not any(test.uses for test in tests):
        wanted = "a notebook for nbgrader or otter, nor a pytest suite that imports code beside it"
        raise InputError(f"{folder} has neither {wanted}.")
    draft = Draft(folder.name, requirements=_requirements(folder))
    _take_suite({n: (folder / n).read_bytes() for n in names if is_of_suite(n)}, tests, draft)
    if any(map(has_regions, code.values())):
        _take_regions(code, {name: trees[name] for name in code}, tests, draft)
    else:
        _take_signatures(code, needed_to_import({u for t in tests for u in t.uses}, trees), draft)
    _take_tasks(tests, draft)
    _take_data([n for n in names if n not in texts and not is_of_suite(n)], folder, draft)
    return draft


def _parse(code: str, file: Path) -> ast.Module:
    try:
        return ast.parse(code)
    except SyntaxError as error:
        raise InputError(f"{file}:{error.lineno}: {error.msg}") from None


def _take_tasks(tests: list[Test], draft: Draft) -> None:
    """Give each test to the definition that it uses and that fewest others do."""
    users = Counter(used for test in tests for used in test.uses)
    tasks, taken = dict[Definition, DraftTask](), list[str]()
    for test in (test for test in tests if test.uses):
        likeness = difflib.SequenceMatcher(None, b=test.node.name)
        ranks = []
        for used in test.uses:
            likeness.set_seq1(used[1].lower())
            ranks.append((users[used], -likeness.ratio(), used))
        file, name = used = min(ranks)[2]
        taken.append(unique(identifier(test.node.name[4:].lstrip("_")) or "it", taken))
        call = f'run_test("{test.id}")'
        check = DraftCheck(taken[-1], test.description, test.is_hidden, test.points, [call])
        tasks.setdefault(used, DraftTask(file, name, name)).checks.append(check)
    draft.tasks = list(tasks.values())
    if idle := [test.id for test in tests if not test.uses]:
        draft.notes.append(f"These use nothing that students write: {some_of(idle)}")


def _take_suite(files: dict[str, bytes], tests: list[Test], draft: Draft) -> None:
    """Hand out the suite, less its hidden tests and the data that only those name."""
    for name, data in files.items():
        own = [test for test in tests if test.id.startswith(f"{name}::")]
        hidden = [test.node for test in own if test.is_hidden]
        (draft.hidden_files if hidden or HIDDEN_PATH.search(name) else draft.files)[name] = data
        if 0 < len(hidden) < len(own):
            draft.files[name] = without_tests(str(source_of(data)), hidden).encode()
    public, secret = _words_in(draft.files), _words_in(draft.hidden_files)
    for name in [name for name in draft.files if not name.endswith(".py")]:
        path = PurePosixPath(name)
        if {path.name, path.stem} & (secret - public):
            draft.hidden_files[name] = draft.files.pop(name)
    folders = (re.sub(r"((?:^|/)tests?)/.*", r"\1", name) for name in draft.files)
    draft.locked = list(dict.fromkeys(folders))


def _take_regions(code: dict[str, str], trees: Trees, tests: list[Test], draft: Draft) -> None:
    """Hand out all but the regions, and point each test at the definitions that have one."""
    for test in tests:
        reached = reached_from(test.uses, trees)
        answers = [(f, name) for f, name in reached if _has_region(code[f], trees[f], name)]
        test.uses = [used for used in test.uses if used in answers] or answers
    draft.files |= {name: text.encode() for name, text in code.items()}
    draft.given += code


def _take_signatures(texts: dict[str, str], used: set[Definition], draft: Draft) -> None:
    """Hand out the heads of the `used` definitions, and no more."""
    tops = [name for name in texts if re.fullmatch(r"(?:src/)?[^/]+/__init__\.py", name)]
    kept = [name for name in texts if name not in {*tops, *(file for file, _ in used)}]
    private = {PurePosixPath(name).stem for name in kept} - {"__init__"}
    for name, text in texts.items():
        wanted = {defined for file, defined in used if file == name}
        draft.files[name] = (text if name in kept else hide_answers(text, wanted, private)).encode()
    if kept:
        draft.notes.append(f"Students get these only if you list them as `given`: {some_of(kept)}")


def _take_data(names: list[str], folder: Path, draft: Draft) -> None:
    """Take only what the students' code or the tests name. The rest may be results."""
    shown = {n: data for n, data in draft.files.items() if is_of_suite(n) or n in draft.given}
    public, secret, others = _words_in(shown), _words_in(draft.hidden_files), []
    for name in names:
        if (parts := {*name.split("/")}) <= public:
            draft.files[name] = (folder / name).read_bytes()
            draft.given.append(name)
        elif parts <= public | secret:
            draft.hidden_files[name] = (folder / name).read_bytes()
        else:
            others.append(name)
    if others:
        draft.notes.append(f"Copy to solutions/ any of these that students need: {some_of(others)}")


def _words_in(files: dict[str, bytes]) -> set[str]:
    """Return the words of some code, with file names as single words."""
    scripts: Iterable[bytes] = (data for name, data in files.items() if name.endswith(".py"))
    return set(re.findall(r"[\w.-]+", b"\n".join(scripts).decode(errors="replace")))


def _has_region(code: str, tree: ast.Module, name: str) -> bool:
    nodes = (node for node in tree.body if getattr(node, "name", "") == name)
    return any(has_regions("\n".join(code.split("\n")[n.lineno - 1 : n.end_lineno])) for n in nodes)


def _requirements(folder: Path) -> list[str]:
    project, listed = folder / "pyproject.toml", folder / "requirements.txt"
    try:
        table = tomllib.loads(project.read_text("utf-8-sig")) if project.exists() else {}
    except ValueError as error:
        raise InputError(f"{project}: {error}") from None
    lines = listed.read_text("utf-8-sig").splitlines() if listed.exists() else []
    return [*table.get("project", {}).get("dependencies", []), *lines]
