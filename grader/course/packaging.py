"""The engine and a course as files, for wherever this repository is not."""

import tomllib
from datetime import datetime
from pathlib import Path

import msgspec
import tomli_w

from grader.course.model import BUNDLED, PACKAGE, Course, Settings
from grader.course.secret import read_secret


def engine_files(settings: Settings) -> dict[str, bytes]:
    """Its code and templates, and its own pyproject.toml with these settings in it."""
    project = tomllib.loads((BUNDLED / "pyproject.toml").read_text("utf-8"))
    del project["project"]["optional-dependencies"], project["project"]["readme"]
    del project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]["LICENSE"]
    project["tool"] = course_tools(settings) | {"hatch": project["tool"]["hatch"]}
    files = files_under(PACKAGE.parent, "grader") | files_under(BUNDLED, "templates")
    # The sample course stays out: its solution is also that of every course made from it.
    files = {name: data for name, data in files.items() if not name.startswith("templates/course/")}
    files["grader/LICENSE"] = (BUNDLED / "LICENSE").read_bytes()
    return files | {"pyproject.toml": tomli_w.dumps(project).encode()}


def whole_course(course: Course) -> dict[str, bytes]:
    """All that grading needs, solutions and secret included."""
    files = {
        "pyproject.toml": tomli_w.dumps({"tool": course_tools(course.settings)}).encode(),
        ".grader/secret": read_secret(course),
    }
    for folder in ("solutions", "tests/public", "tests/hidden", "tests/answers"):
        files |= files_under(course.root, folder)
    for name in ("conftest.py", "tests/conftest.py"):
        files |= {name: (course.root / name).read_bytes()} if (course.root / name).exists() else {}
    return files


def course_tools(settings: Settings) -> dict[str, object]:
    return {
        "grader": msgspec.to_builtins(settings, builtin_types=[datetime]),
        "pytest": {"ini_options": {"addopts": "-p grader.judge.plugin"}},
    }


def files_under(root: Path, folder: str) -> dict[str, bytes]:
    """Without bytecode, dotfiles and the bundled course."""
    names = (
        file.relative_to(root) for file in sorted((root / folder).rglob("*")) if file.is_file()
    )
    return {
        name.as_posix(): (root / name).read_bytes()
        for name in names
        if not any(part in ("__pycache__", "bundled") or part[0] == "." for part in name.parts)
    }
