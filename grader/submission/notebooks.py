"""The code in a notebook, whatever has become of its metadata."""

import msgspec
from msgspec import Struct


class _Cell(Struct):
    cell_type: str = "code"
    source: str | list[str] = ""


class _Notebook(Struct):
    cells: list[_Cell]


def code_cells(text: str) -> list[str]:
    """Raises ValueError with the cause. Outputs are skipped unread, and may be large."""
    try:
        cells = msgspec.json.decode(text, type=_Notebook).cells
    except (msgspec.DecodeError, RecursionError) as error:
        if text.lstrip().startswith("<"):
            raise ValueError("it is a saved web page. Download the notebook itself") from None
        raise ValueError(f"it is not a Jupyter notebook ({error})") from None
    return [unix_lines("".join(cell.source)) for cell in cells if cell.cell_type == "code"]


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
