"""The cells of a notebook, whatever has become of its metadata."""

import re
from collections.abc import Iterator

import msgspec
from msgspec import Struct

_OPENING = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:cells|metadata|nbformat|worksheets)"')
_NOT_JSON = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity')  # as Python writes in outputs
_WRITEFILE = re.compile(r"""\s*%%(?:writefile|file) +(-a +)?["']?([^"'\n]+?)["']? *\n""")


class Cell(Struct, omit_defaults=True):
    cell_type: str = "code"
    source: str | list[str] = ""
    input: str | list[str] = ""  # what format 3 calls a code cell's source

    @property
    def text(self) -> str:
        return "".join(self.source or self.input)


class _Notebook(Struct):
    cells: list[Cell] | None = None
    worksheets: "list[_Notebook] | None" = None  # format 3 keeps its cells in these


def is_notebook(data: bytes) -> bool:
    """Tell a notebook by its content, since some are handed in under the name of a script."""
    return bool(_OPENING.match(data))


def cells_of(data: bytes) -> list[Cell]:
    """Return the cells, or raise ValueError with the cause. Outputs are skipped unread."""
    text = data.decode("utf-8-sig", errors="replace")
    if text.lstrip().startswith("<"):
        raise ValueError("it is a saved web page. Download the notebook itself")
    if "NaN" in text or "Infinity" in text:
        text = _NOT_JSON.sub(lambda found: found[1] or "null", text)
    try:
        notebook = msgspec.json.decode(text, type=_Notebook)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"it is not a Jupyter notebook ({error})") from None
    if notebook.cells is None and not notebook.worksheets:
        raise ValueError("it is not a Jupyter notebook (it has no cells)")
    return [cell for sheet in notebook.worksheets or [notebook] for cell in sheet.cells or []]


def notebook_of(cells: list[Cell]) -> bytes:
    return msgspec.json.encode({"cells": cells})


def written_files(cells: list[Cell]) -> Iterator[tuple[str, bool, str]]:
    """Yield what each `%%writefile` cell writes: the path, whether it appends, and the text."""
    for cell in cells:
        if cell.cell_type == "code" and (magic := _WRITEFILE.match(text := cell.text)):
            yield magic[2], bool(magic[1]), text[magic.end() :].removesuffix("\n") + "\n"
