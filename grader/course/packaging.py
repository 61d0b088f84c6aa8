"""The engine as files, for a folder that must install without this repository."""

import tomllib
from datetime import datetime
from pathlib import Path

import msgspec
import tomli_w

from grader.course.model import BUNDLED, PACKAGE, Settings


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
