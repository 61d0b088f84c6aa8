"""Taking the solution regions out of a text, in nbgrader's spellings and in otter's."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from grader.errors import InputError
from grader.submission.documents import link_targets, links_to_figures
from grader.submission.notebooks import cells_of
from grader.submission.source import is_code, text_of

CODE_HERE, ANSWER_HERE = "# YOUR CODE HERE", "YOUR ANSWER HERE"

_KINDS = "SOLUTION|HIDDEN TESTS|MARK SCHEME"
_EDGE = re.compile(rf"(?i)\s*(?:#+|<!--|===)\s*(BEGIN|END) +({_KINDS})( +NO PROMPT)?[\s#=>-]*")
_ON_ONE_LINE = re.compile(r"(\s*)([^\s#].*?)\s*# ?(SOLUTION(?: NO PROMPT)?|SEED)\s*")
_ASSIGNED = re.compile(r"""[\w.,\s*]+(?:\[[^=]*\])?(?::[^=]+)?\s*[-+*/@]?=(?!=)""")
_PROMPT_QUOTE = re.compile(r"""(?i)\s*(?:"{3}|'{3});?\s*# ?(?:BEGIN|END) PROMPT\s*""")
_SAVED_FIGURE = re.compile(r"""savefig\(\s*["']([^"']+)""")
_ANY_MARKER = re.compile(  # also those that are misspelled, or that share a line with code
    r"(?i:(?:#|<!--|===)[ *]*(?:BEGIN|START|END)[ _-]*(?:OF )?(?:SOLU|HIDDEN[ _-]TEST|MARK SC))"
    r"|# ?SOLUTION\b|# ?(?:BEGIN|END) PROMPT"
)


def has_regions(text: str, own_marks: Sequence[str] = ()) -> bool:
    """Tell whether a text has a well-formed marker, and not just a comment that resembles one."""
    lines = (line for line in text.split("\n") if _ANY_MARKER.search(line))
    is_marked = any(_EDGE.fullmatch(line) or _ON_ONE_LINE.fullmatch(line) for line in lines)
    return is_marked or any(mark in text for mark in own_marks[:1])


def without_regions(
    text: str, where: str, own_marks: Sequence[str] = (), prose: bool = False
) -> str:
    """Return a text as students get it. The lines with the course's `own_marks` are kept."""
    kept, inside, hidden = list[str](), "", list[str]()  # the kind of region, and its lines so far
    for number, line in enumerate(text.split("\n"), 1):
        edge, single = _EDGE.fullmatch(line), not prose and _ON_ONE_LINE.fullmatch(line)
        if inside == "own" and own_marks[1] in line:
            banner = [row for row in hidden[-1:] if re.fullmatch(r"\s*#{4,}\s*", row)]
            kept, inside = [*kept, *_placeholder(kept, hidden, prose), *banner, line], ""
        elif edge and edge[1].upper() == "END" and inside.startswith(edge[2].upper()):
            kept += _placeholder(kept, hidden or [line], prose) if inside == "SOLUTION" else []
            inside = ""
        elif edge and (inside or edge[1].upper() == "END"):
            raise InputError(f"{where}, line {number}: this marker has no partner: {line.strip()}")
        elif inside:
            hidden.append(line)
        elif edge:
            inside, hidden = f"{edge[2]}{edge[3] or ''}".upper(), []
        elif own_marks and own_marks[0] in line:
            kept, inside, hidden = [*kept, line], "own", []
        elif single:
            kept += _on_one_line(kept, line, single) if single[3] == "SOLUTION" else []
        elif not _PROMPT_QUOTE.fullmatch(line):
            kept.append(line)
    if inside:
        raise InputError(f"{where}: a solution region is opened and never closed.")
    refuse_markers("\n".join(kept), where)
    return "\n".join(kept)


def figures_of_answers(files: Mapping[str, bytes], own_marks: Sequence[str]) -> set[str]:
    """Return the names of the images that only solution regions show, or save."""
    whole, shown = set[str](), set[str]()
    for name, data in files.items():
        with suppress(InputError, ValueError):  # such a file is refused when it is handed out
            for text, prose in _texts(name, data):
                links = _linked(text) if prose else _SAVED_FIGURE.findall(text)
                whole |= {PurePosixPath(link).name for link in links}
                given = without_regions(text, name, own_marks, prose)
                given = given if prose else _SAVED_FIGURE.sub("", given)
                shown |= {*_linked(given), *re.findall(r"[\w.-]+", given)}
    return whole - {PurePosixPath(link).name for link in shown}


def _linked(text: str) -> list[str]:
    return links_to_figures(text, link_targets(text))


def _texts(name: str, data: bytes) -> list[tuple[str, bool]]:
    """Return the texts in a file that can have regions, and whether each is prose."""
    if name.endswith(".ipynb"):
        return [(cell.text, cell.cell_type != "code") for cell in cells_of(data)]
    is_prose = name.endswith(".md")
    return [(text_of(data.decode(errors="replace")), is_prose)] if is_prose or is_code(name) else []


def refuse_markers(text: str, where: str) -> None:
    if found := _ANY_MARKER.search(text):
        line = text.split("\n")[text.count("\n", 0, found.end())].strip()
        problem = "would be handed out with a solution marker in it, and so perhaps a solution"
        raise InputError(f"{where} {problem}: {line}")


def _on_one_line(above: list[str], line: str, parts: re.Match[str]) -> list[str]:
    if target := _ASSIGNED.match(parts[2]):
        return [f"{parts[1]}{target[0]} ...  {CODE_HERE}"]
    return _placeholder(above, [line], prose=False)


def _placeholder(above: list[str], hidden: list[str], prose: bool) -> list[str]:
    """Only inside a function does it raise, since the file must still be importable."""
    if prose:
        return [ANSWER_HERE]
    code = (line for line in hidden if line.strip() and not line.lstrip().startswith("#"))
    first = next(code, hidden[0] if hidden else above[-1])
    depth = width = len(first) - len(first.lstrip())
    for line in (line for line in reversed(above) if re.match(r"\s*\w", line)):
        if (indent := len(line) - len(line.lstrip())) < depth:
            if re.match(r"\s*(?:async +)?def ", line):
                return [f"{first[:width]}raise NotImplementedError  {CODE_HERE}"]
            depth = indent
    return [f"{first[:width]}...  {CODE_HERE}"]
