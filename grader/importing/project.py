"""Reading a solved project with a pytest suite. The suite is kept as it is."""

import ast
import difflib
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from grader.course.regions import has_regions
from grader.errors import InputError
from grader.importing.cells import unique
from grader.importing.draft import Draft, DraftCheck, DraftTask, identifier
from grader.importing.hiding import hide_answers, without_tests
from grader.submission.files import folder_members, is_clutter
from grader.submission.source import source_of

_HIDDEN_PATH = re.compile(r"(?i)(?:^|[/_])(?:hidden|private)(?:[/_.]|$)")
_HIDDEN_MARK = re.compile(r"\.(?:hidden|private)\b|visibility\(.(?:hidden|after_)")
_POINTS = re.compile(r"\b(?:weight|points|score|max_score)\((\d+\.?\d*)\)")
_BUILT = {"build", "dist", "venv", "env"}

Definition = tuple[str, str]  # a file, and a name in it


@dataclass
class _Test:
    id: str
    node: ast.FunctionDef
    marks: str  # its decorators, and those of its class
    uses: list[Definition]

    @property
    def is_hidden(self) -> bool:
        return bool(
            _HIDDEN_PATH.search(self.id.partition("::")[0]) or _HIDDEN_MARK.search(self.marks)
        )


def read(folder: Path) -> Draft:
    paths = [m.path for m in folder_members(folder) if m.open and m.path.parts[0] not in _BUILT]
    names = [str(p) for p in paths if not (is_clutter(p.name) or ".egg-info/" in str(p))]
    trees = {name: _parse(folder, name) for name in names if name.endswith(".py")}
    suite = [name for name in names if _is_of_suite(name)]
    code = {name: tree for name, tree in trees.items() if name not in suite}
    shared = [trees[name] for name in suite if name in trees and not _has_tests(name)]
    tests = [t for name in suite if _has_tests(name) for t in _tests(name, trees, shared, code)]
    if not any(test.uses for test in tests):
        fix = "a notebook for nbgrader or otter, nor a pytest suite that imports code beside it"
        raise InputError(f"{folder} has neither {fix}.")
    draft = Draft(folder.name, requirements=_requirements(folder))
    _take_tasks(tests, draft)
    _take_suite({name: (folder / name).read_bytes() for name in suite}, tests, draft)
    _take_code({name: (folder / name).read_bytes() for name in code}, tests, draft)
    texts = b"".join(
        data
        for name, data in draft.files.items()
        if name.endswith(".py") and (name in suite or name in draft.given)
    )
    data = [name for name in names if name not in trees and name not in suite]
    for name in (name for name in data if PurePosixPath(name).name.encode() in texts):
        draft.files[name] = (folder / name).read_bytes()
        draft.given.append(name)
    if others := [name for name in data if name not in draft.files]:
        listed = ", ".join(others[:8]) + (f" and {len(others) - 8} more" if others[8:] else "")
        draft.notes.append(
            f"No test names these, so copy them to solutions/ if students need them: {listed}"
        )
    return draft


def _parse(folder: Path, name: str) -> ast.Module:
    try:
        return ast.parse(str(source_of((folder / name).read_bytes())))
    except SyntaxError as error:
        raise InputError(f"{folder / name}:{error.lineno}: {error.msg}") from None


def _has_tests(name: str) -> bool:
    return PurePosixPath(name).match("test_*.py") or name.endswith("_test.py")


def _is_of_suite(name: str) -> bool:
    """Adapters lie among the tests, but are the student's to write."""
    path = PurePosixPath(name)
    is_inside = not {"test", "tests"}.isdisjoint(path.parts) and not path.match("adapter*.py")
    return is_inside or _has_tests(name) or path.name == "conftest.py"


def _tests(
    file: str, trees: dict[str, ast.Module], shared: list[ast.Module], code: dict[str, ast.Module]
) -> Iterator[_Test]:
    modules = [*shared, trees[file]]
    imported = {k: v for tree in modules for k, v in _imported(tree, code).items()}
    helpers = {
        name: node
        for tree in modules
        for node in tree.body
        for name in ([node.name] if hasattr(node, "name") else _words(getattr(node, "targets", [])))
    }
    for top in trees[file].body:
        is_class = isinstance(top, ast.ClassDef) and re.search(
            r"^Test|TestCase", ast.unparse(top).partition(":")[0].removeprefix("class ")
        )
        members = (
            top.body
            if isinstance(top, ast.ClassDef) and (is_class or top.name.startswith("Test"))
            else [top]
        )
        own = [m for m in members if isinstance(m, ast.FunctionDef) and m.name.startswith("test")]
        for node in own:
            words = _words([node, *(member for member in members if member not in own)])
            for word in words:
                words += [
                    w for w in _words([helpers[word]] if word in helpers else []) if w not in words
                ]
            path = [node.name] if node is top else [getattr(top, "name", ""), node.name]
            marks = " ".join(
                map(ast.unparse, [*node.decorator_list, *getattr(top, "decorator_list", [])])
            )
            uses = list(dict.fromkeys(imported[word] for word in words if word in imported))
            yield _Test("::".join([file, *path]), node, marks, uses)


def _words(nodes: list[ast.AST] | list[ast.stmt]) -> list[str]:
    parts = (part for node in nodes for part in ast.walk(node))
    found = (getattr(p, "id", "") or getattr(p, "attr", "") or getattr(p, "arg", "") for p in parts)
    return list(dict.fromkeys(filter(None, found)))


def _imported(tree: ast.Module, code: dict[str, ast.Module]) -> dict[str, Definition]:
    """Return the project's definitions that a file of the suite can reach, by its word for each."""
    found = {}
    for node in (n for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom)):
        for alias in node.names:
            module = getattr(node, "module", "") or ""
            for name, file in _defined_under(f"{module}.{alias.name}".strip(".*"), code).items():
                found[name] = file, name
            if file := _defined_under(module, code).get(alias.name, ""):
                found[alias.asname or alias.name] = file, alias.name
    return found


def _defined_under(module: str, code: dict[str, ast.Module]) -> dict[str, str]:
    """Return the functions and classes of a module or a package, each with its file."""
    path = f"/{module.replace('.', '/')}"
    files = [
        file
        for file in code
        if module and (f"{path}/" in f"/{file}" or f"/{file}".endswith(f"{path}.py"))
    ]
    nodes = (
        (node, file) for file in sorted(files, key=len, reverse=True) for node in code[file].body
    )
    return {n.name: file for n, file in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)}


def _take_tasks(tests: list[_Test], draft: Draft) -> None:
    """Give each test to the definition that it uses and that fewest others do."""
    users, tasks = (
        Counter(used for test in tests for used in test.uses),
        dict[Definition, DraftTask](),
    )
    for test in tests:
        if not test.uses:
            draft.notes.append(f"{test.id} uses none of the project's functions, and is left out.")
            continue
        likeness = {
            u: difflib.SequenceMatcher(None, u[1].lower(), test.node.name).ratio()
            for u in test.uses
        }
        file, name = used = min(test.uses, key=lambda u: (users[u], -likeness[u]))
        task = tasks.setdefault(used, DraftTask(file, name, name))
        stated, taken = (
            _POINTS.search(test.marks),
            [c.name for t in tasks.values() for c in t.checks],
        )
        label = unique(identifier(test.node.name.removeprefix("test").lstrip("_")) or "it", taken)
        words = "" if test.is_hidden else (ast.get_docstring(test.node) or "").partition("\n\n")[0]
        words = words if 0 < len(words) < 200 else test.node.name if test.is_hidden else test.id
        points, call = float(stated[1]) if stated else 1, f'run_test("{test.id}")'
        task.checks.append(DraftCheck(label, words, test.is_hidden, points, [call]))
    draft.tasks = list(tasks.values())


def _take_suite(files: dict[str, bytes], tests: list[_Test], draft: Draft) -> None:
    """Hand out the suite, less its hidden tests and the data that only those name."""
    for name, data in files.items():
        own = [test for test in tests if test.id.startswith(f"{name}::")]
        if hidden := [test.node for test in own if test.is_hidden]:
            draft.hidden_files[name] = data
            if len(hidden) < len(own):
                draft.files[name] = without_tests(str(source_of(data)), hidden).encode()
        else:
            (draft.hidden_files if _HIDDEN_PATH.search(name) else draft.files)[name] = data
    public, secret = (
        b"".join(d for n, d in f.items() if n.endswith(".py"))
        for f in (draft.files, draft.hidden_files)
    )
    for name in [name for name in draft.files if not name.endswith(".py")]:
        word = PurePosixPath(name).stem.encode()
        if word in secret and word not in public:
            draft.hidden_files[name] = draft.files.pop(name)
    folders = (re.match(r"(.*\btests?)/", name) for name in draft.files)
    draft.locked = list(
        dict.fromkeys(f[1] if f else n for f, n in zip(folders, draft.files, strict=True))
    )


def _take_code(files: dict[str, bytes], tests: list[_Test], draft: Draft) -> None:
    """A project with regions says itself what is given. In any other, only signatures are."""
    texts = {name: str(source_of(data)) for name, data in files.items()}
    if any(map(has_regions, texts.values())):
        draft.files |= files
        draft.given += files
        is_asked = {
            (t.file, t.name): has_regions(_text_of(texts[t.file], t.name)) for t in draft.tasks
        }
        draft.notes += (
            f"{name} in {file} has no solution region, so its tests are left out."
            for (file, name), asked in is_asked.items()
            if not asked
        )
        draft.tasks = [task for task in draft.tasks if is_asked[task.file, task.name]]
        return
    used = {used for test in tests for used in test.uses}
    shown = {file for file, _ in used}
    private = {PurePosixPath(name).stem for name in files if name not in shown} - {"__init__"}
    for name, data in files.items():
        wanted = {defined for file, defined in used if file == name}
        draft.files[name] = hide_answers(texts[name], wanted, private).encode() if wanted else data
    for marker in ("__init__.py",):
        packages = (name for name in files if name.endswith(f"/{marker}") and name not in shown)
        for name in (name for name in packages if name.count("/") == 1 + name.startswith("src/")):
            draft.files[name] = hide_answers(texts[name], set(), private).encode()
    if kept := [name for name in files if PurePosixPath(name).stem in private]:
        draft.notes.append(
            f"Students do not get {len(kept)} files of code, such as {kept[0]}. "
            "To hand some out, list them under `given`."
        )


def _text_of(code: str, name: str) -> str:
    node = [n for n in ast.parse(code).body if getattr(n, "name", "") == name][-1]
    return "\n".join(code.split("\n")[node.lineno - 2 : (node.end_lineno or 0) + 1])


def _requirements(folder: Path) -> list[str]:
    project, listed = folder / "pyproject.toml", folder / "requirements.txt"
    try:
        table = tomllib.loads(project.read_text("utf-8-sig")) if project.exists() else {}
    except ValueError as error:
        raise InputError(f"{project}: {error}") from None
    lines = listed.read_text("utf-8-sig").splitlines() if listed.exists() else []
    return [*table.get("project", {}).get("dependencies", []), *lines]
