"""Rosters: a plain table of students, or an LMS's own gradebook."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from msgspec import Struct

from grader.errors import InputError
from grader.intake.sheets import Row, Sheet

System = Literal["folder", "canvas", "moodle", "blackboard", "brightspace", "gradescope"]

_IDS = (  # the best first
    *(
        "id",
        "identifier",
        "orgdefinedid",
        "studentid",
        "sid",
        "studentnumber",
        "userid",
        "idnumber",
    ),
    *("username", "login", "netid", "sisuserid", "sisloginid", "canvasid", "github"),
    *("githubusername", "email", "emailaddress"),
)
_NAMES = ("name", "fullname", "studentname")


class Person(Struct, frozen=True):
    id: str
    name: str = ""
    keys: tuple[str, ...] = ()  # all their ids, logins and addresses
    group: str = ""


class Roster(Struct, frozen=True):
    system: System  # "folder" for a plain table
    people: tuple[Person, ...]

    @classmethod
    def of(cls, sheet: Sheet) -> "Roster":
        if not (people := tuple(person for person, _ in people_in(sheet))):
            raise InputError(f"{sheet.path} lists no students.")
        return cls(system_of(sheet), people)


def read_sheet(path: Path) -> Sheet:
    needs = "a column such as ID, Student, Username or Email (in English)"
    return Sheet.read(path, lambda cells: not cells.isdisjoint([*_IDS, "student"]), needs)


def system_of(sheet: Sheet) -> System:
    columns = set(sheet.columns)
    if {"student", "id", "section"} <= columns:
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
        name = row.get(*_NAMES, *["student"] * has_ids)
        name = name or f"{row.get('firstname', 'givenname')} {row.get('lastname', 'surname')}"
        if not keys or (system == "canvas" and (not row.get("id") or name == "Student, Test")):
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
