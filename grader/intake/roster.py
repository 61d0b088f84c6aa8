"""Rosters: a plain table of students, or an LMS's own gradebook."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from dateutil import parser
from msgspec import Struct

from grader.errors import InputError
from grader.intake.decoding import Decoder
from grader.intake.sheets import Row, Sheet

System = Literal[
    "folder", "autolab", "blackboard", "brightspace", "canvas", "gradescope", "moodle", "sakai"
]

_IDS = (  # the best first
    *("id", "identifier", "orgdefinedid", "studentid", "sid", "studentnumber", "userid"),
    *("idnumber", "displayid"),
    *("username", "login", "netid", "sisuserid", "sisloginid", "canvasid", "github"),
    *("githubusername", "email", "emailaddress"),
)
_NAMES = ("name", "fullname", "studentname")
_SECONDS = {"year": 365 * 86400, "day": 86400, "hour": 3600, "min": 60, "sec": 1}
_AMOUNT = re.compile(rf"(\d{{1,3}}) ({'|'.join(_SECONDS)})")


class Person(Struct, frozen=True):
    id: str
    name: str = ""
    keys: tuple[str, ...] = ()  # all their ids, logins and addresses
    group: str = ""


class Receipt(Struct, frozen=True):
    """What Moodle's worksheet says of one student's submission."""

    is_draft: bool = False
    late_by: timedelta | None = None
    modified: datetime | None = None  # it has no zone

    @classmethod
    def of(cls, row: Row) -> "Receipt":
        status, late_by, modified = row.get("status").lower(), None, None
        if "late" in status.split() and (amounts := _AMOUNT.findall(status)):
            seconds = sum(int(count) * _SECONDS[unit] for count, unit in amounts)
            late_by = timedelta(seconds=seconds + 1)  # Moodle rounds down
        if re.search(r"[^\W\d]{3}.* \d{4}", time := row.get("lastmodifiedsubmission")):
            with suppress(ValueError, OverflowError):  # a date in another language
                modified = parser.parse(time)
        return cls("draft" in status, late_by, modified)


class Roster(Struct, frozen=True):
    system: System  # "folder" for a plain table
    people: tuple[Person, ...]
    receipts: dict[str, Receipt] = {}  # by id

    @classmethod
    def of(cls, sheet: Sheet) -> "Roster":
        if not (people := tuple(person for person, _ in people_in(sheet))):
            raise InputError(f"{sheet.path} lists no students.")
        rows = people_in(sheet) if system_of(sheet) == "moodle" else ()
        return cls(system_of(sheet), people, {person.id: Receipt.of(row) for person, row in rows})


def read_sheet(path: Path, decoder: Decoder | None = None) -> Sheet:
    needs = "a column such as ID, Student, Username or Email (in English)"
    return Sheet.read(path, lambda cells: not cells.isdisjoint([*_IDS, "student"]), needs, decoder)


def system_of(sheet: Sheet) -> System:
    columns = set(sheet.columns)
    if {"id", "section"} <= columns and ("student" in columns or "LastName" in sheet.titles[:1]):
        return "canvas"
    if {"identifier", "grade"} <= columns:
        return "moodle"
    if "endoflineindicator" in columns:
        return "brightspace"
    if "username" in columns and any(re.search(r"\|\d+$", title) for title in sheet.titles):
        return "blackboard"
    return "folder"


def people_in(sheet: Sheet) -> Iterator[tuple[Person, Row]]:
    """Rows without an id, such as Canvas's "Points Possible", are no students."""
    system, seen = system_of(sheet), dict[str, Person]()
    has_ids = not {*sheet.columns}.isdisjoint(_IDS)
    columns = ("username", *_IDS) if system == "blackboard" else _IDS if has_ids else ("student",)
    for row in sheet.rows():
        keys = [key for column in columns if (key := _key(row, column))]
        name = row.get(*_NAMES, "student") if has_ids else row.get(*_NAMES)
        name = name or f"{row.get('firstname', 'givenname')} {row.get('lastname', 'surname')}"
        if not keys or (
            system == "canvas" and (not row.get("id") or name in ("Student, Test", "Test Student"))
        ):
            continue
        group = row.get("group", "team", "groupname")
        person = Person(keys[0], " ".join(name.split()), tuple(dict.fromkeys(keys)), group)
        if person.id.casefold() not in seen:
            seen[person.id.casefold()] = person
            yield person, row
        elif seen[person.id.casefold()] != person:
            raise row.error(f"two students have the id {person.id}.")


def _key(row: Row, column: str) -> str:
    """Without the marks that keep a spreadsheet from dropping leading zeros."""
    key = re.sub(r'^="(.*)"$|^[#\'](.*)', r"\1\2", normalize("NFC", row.get(column)))
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+", key, re.IGNORECASE):
        raise row.error(f"a spreadsheet has rounded the id to {key}. Format that column as text.")
    if column == "identifier" and (participant := re.fullmatch(r"\D+\s(\d+)", key)):
        return participant[1]
    return re.sub(r"^(\d+)[.,]0+$", r"\1", key)
