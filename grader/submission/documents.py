"""Written answers: what a student put in place of a question's cells, or of its paragraphs.

An answer is all that lies between the parts around it which the student left as they were, and it
follows its question's mark if that is still there. So it is found without any metadata, and where
those parts were edited it only takes in more.
"""

import base64
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Any
from urllib.parse import unquote

from msgspec import Struct

from grader.submission.notebooks import RichCell, cells_with_outputs
from grader.submission.source import text_of

QUESTION = re.compile(r"(?m)^ *(?:<!--|#) *question +([\w-]+): *(\d*\.?\d+) points? *(?:-->)? *$")
MAX_PARTS, MAX_TEXT, MAX_FIGURES = 10_000, 20_000, 8_000_000  # the last two for each answer

_LEAST_ALIKE = 0.25  # of its given parts, for a file with another name to count
_REWORDING = 5  # characters by which a prompt may grow without holding an answer
_PLACEHOLDER = re.compile(r"YOUR (?:CODE|ANSWER) HERE|Type your answer here")
_FIGURE = re.compile(
    r"""!\[[^\]]*\]\(<?([^)>"]+)|<img[^>]+src=["']([^"']+)|!\[([^\]]*)\](?:\[([^\]]*)\])?"""
)
_LINK_TARGET = re.compile(r"""(?m)^ *\[([^\]]+)\]: *<?([^>"\n]+)""")
_BREAK = re.compile(r"\n(?:[ \t]*\n)+|\n(?= *<!-- *question )")
IMAGES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".svg": "svg+xml"}


class Part(Struct, frozen=True, omit_defaults=True):
    """A cell or a paragraph. Its `figures` are data URLs of images, which run nothing."""

    text: str
    is_code: bool = False
    output: str = ""
    figures: tuple[str, ...] = ()


class WrittenAnswer(Struct, frozen=True):
    prompt: str = ""
    file: str = ""
    parts: tuple[Part, ...] = ()


def is_document(name: str) -> bool:
    return name.lower().endswith((".md", ".ipynb"))


def parts_of(name: str, data: bytes) -> list[Part]:
    """Cut a document into cells or paragraphs. A text cell with several questions is cut too."""
    if not name.lower().endswith(".ipynb"):
        return _paragraphs(Part(text_of(data.decode("utf-8-sig", errors="replace"))))
    parts = map(_part, cells_with_outputs(data)[:MAX_PARTS])
    cut = (_paragraphs(p) if len(_marks(p)) > 1 and not p.is_code else [p] for p in parts)
    return [part for pieces in cut for part in pieces][:MAX_PARTS]


def find_answer(
    question: str,
    file: str,
    starters: Mapping[str, Sequence[Part]],
    documents: Mapping[str, Sequence[Part]],
    files: Mapping[str, bytes],
) -> WrittenAnswer:
    """Find the answer to a question of `file`. `starters` has the parts that were handed out."""
    given, others = starters[file], {_base_name(name) for name in starters} - {_base_name(file)}
    own = [number for number, part in enumerate(given) if question in _marks(part)]
    prompt = next((p.text for p in reversed(given[: own[0]]) if not p.is_code), "")
    untouched = {"", *map(_words, given[own[0] : own[-1] + 1])}
    found: dict[str, list[Part]] = {}  # by document
    kindred = [name for name in documents if name.lower().endswith(file[-3:])]
    for name, parts in documents.items():
        marked = [number for number, part in enumerate(parts) if question in _marks(part)]
        span, likeness = _span(parts, given, own)
        is_akin = marked or likeness >= _LEAST_ALIKE or kindred == [name]
        if _base_name(name) == _base_name(file) or (is_akin and _base_name(name) not in others):
            kept = (parts[number] for number in _by_marks(span, marked, parts, given, own))
            if new := [part for part in kept if part.figures or _words(part) not in untouched]:
                found[name] = new
    shown = (p for name in found for p in _as_shown(found[name], name, documents[name], files))
    return WrittenAnswer(prompt[:MAX_TEXT], ", ".join(found), _within_limits(shown))


def link_targets(document: str) -> dict[str, str]:
    """Return the paths that a Markdown text defines with `[label]: path`, by label."""
    return {label.lower(): path for label, path in reversed(_LINK_TARGET.findall(document))}


def links_to_figures(text: str, targets: Mapping[str, str]) -> list[str]:
    """List the paths of the images in some Markdown, given its document's `link_targets`."""
    links = (
        inline or source or targets.get((label or words).lower(), "")
        for inline, source, words, label in _FIGURE.findall(text)
    )
    return [unquote(link.strip()).replace("\\", "/") for link in links]


def _span(parts: Sequence[Part], given: Sequence[Part], own: list[int]) -> tuple[range, float]:
    """Return the places that stand for the `own` parts, and the share of given ones that remain."""
    theirs = [*map(_words, parts)]
    fixed = {n: _words(p) for n, p in enumerate(given) if n not in own and not _is_blank(p)}
    numbers, matcher = [*fixed], SequenceMatcher(None, theirs, [*fixed.values()], autojunk=False)
    blocks = matcher.get_matching_blocks()
    places = {numbers[b + step]: a + step for a, b, size in blocks for step in range(size)}
    start = max((place + 1 for number, place in places.items() if number < own[0]), default=0)
    end = min((place for number, place in places.items() if number > own[-1]), default=len(parts))
    before = [fixed[n] for n in numbers if n < own[0]][-1:]
    for text in before:  # a reworded prompt is a bound too, unless an answer was typed into it
        if (place := _closest(text, theirs, range(start, end))) is not None:
            start = place + (len(theirs[place]) < len(text) + _REWORDING)
    for text in [fixed[n] for n in numbers if n > own[-1]][:1]:
        if (place := _closest(text, theirs, range(start, end))) is not None:
            end = place
    return range(start, end), len(places) / max(1, len(fixed))


def _by_marks(
    span: range, marked: list[int], parts: Sequence[Part], given: Sequence[Part], own: list[int]
) -> list[int]:
    """Return the places of an answer, which follows its question's mark and ends at another's.

    `marked` has the places of this question's mark, if the student left it.
    """
    if not marked:
        later = {name for part in given[own[-1] + 1 :] for name in _marks(part)}
        return list(takewhile(lambda n: not later & _marks(parts[n]), span))
    fixed = {_words(part) for part in given if not (_is_blank(part) or _marks(part))}
    places = []
    for start in marked:
        below = range(start + 1, len(parts))
        places += [
            start,
            *takewhile(lambda n: not (_marks(parts[n]) or _words(parts[n]) in fixed), below),
        ]
    above = range(span.start, marked[0]) if marked[0] in span else []
    return places if any(_marks(parts[n]) for n in above) else [*above, *places]


def _marks(part: Part) -> set[str]:
    return {name for name, _ in QUESTION.findall(part.text)} if "question" in part.text else set()


def _paragraphs(whole: Part) -> list[Part]:
    texts = _BREAK.split(whole.text.strip())[:MAX_PARTS]
    return [Part(text, figures=whole.figures if "attachment:" in text else ()) for text in texts]


def _closest(text: str, texts: Sequence[str], among: range) -> int | None:
    """Return the place of the only text that begins much as this one does, if there is one."""
    matcher, found = SequenceMatcher(None, b=text[:200], autojunk=False), []
    for place in among[:200]:
        matcher.set_seq1(texts[place][: min(len(text), 200)])
        if matcher.quick_ratio() > 0.85 and matcher.ratio() > 0.85:
            found.append(place)
    return found[0] if len(found) == 1 and len(text) > 20 else None


def _is_blank(part: Part) -> bool:
    return not _words(part) or bool(_PLACEHOLDER.search(part.text))


def _base_name(name: str) -> str:
    return posixpath.basename(name).lower()


def _words(part: Part) -> str:
    """Return a part's text without its comments in HTML, and whatever its spacing."""
    return " ".join(re.sub(r"<!--[^>]{0,200}>", "", part.text).split())


def _part(cell: RichCell) -> Part:
    bundles = [*(output.data for output in cell.outputs), *cell.attachments.values()]
    figures = [_figure(kind, bundle) for bundle in bundles for kind in bundle]
    texts = (_joined(output.text or output.data.get("text/plain", "")) for output in cell.outputs)
    output = text_of("\n".join(filter(None, texts))[:MAX_TEXT])
    return Part(text_of(cell.text), cell.cell_type == "code", output, (*filter(None, figures),))


def _figure(kind: str, bundle: dict[str, Any]) -> str:
    if kind.removeprefix("image/") not in IMAGES.values():
        return ""
    data = _joined(bundle[kind])
    if "<" in data:  # SVG is kept as text
        data = base64.b64encode(data.encode(errors="replace")).decode()
    return f"data:{kind};base64,{re.sub(r'[^A-Za-z0-9+/=]', '', data)}"


def _joined(text: object) -> str:
    return "".join(map(str, text)) if isinstance(text, list) else str(text)


def _as_shown(
    answer: Sequence[Part], name: str, document: Sequence[Part], files: Mapping[str, bytes]
) -> Iterator[Part]:
    """Yield an answer's parts with the figures that they link to, and without the mark."""
    targets, namesakes = link_targets("\n".join(part.text for part in document)), defaultdict(list)
    for file in files:
        namesakes[_base_name(file)].append(file)
    for part in answer:
        figures = list(part.figures)
        for link in links_to_figures(part.text[:MAX_TEXT], targets)[:50]:
            path = posixpath.normpath(posixpath.join(posixpath.dirname(name), link))
            path = alike[0] if len(alike := namesakes[_base_name(path)]) == 1 else path
            if (kind := IMAGES.get(posixpath.splitext(path)[1].lower())) and path in files:
                figures.append(f"data:image/{kind};base64,{base64.b64encode(files[path]).decode()}")
        yield Part(QUESTION.sub("", part.text).strip("\n"), part.is_code, part.output, (*figures,))


def _within_limits(parts: Iterable[Part]) -> tuple[Part, ...]:
    kept, characters, size = [], MAX_TEXT, MAX_FIGURES
    for part in parts:
        size -= sum(map(len, part.figures))
        figures = part.figures if size >= 0 else ()
        kept.append(Part(part.text[:characters], part.is_code, part.output[:2000], figures))
        characters -= len(part.text) + len(kept[-1].output)
        if characters < 0 or size < 0:
            return (*kept, Part("[The rest is too long to show. See the file itself.]"))
    return tuple(kept)
