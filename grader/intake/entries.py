"""One submission in a class, and what its download says about it."""

from datetime import datetime, timedelta

from msgspec import Struct

from grader.intake.roster import Person, System


class Entry(Struct, kw_only=True):
    id: str  # unique in the class
    authors: list[Person]  # as the download knows them
    submitted: datetime | None = None  # has no zone if the download gives none
    marked_late: bool = False
    doubt: str = ""  # why it cannot be said whose it is
    feedback_name: str = ""  # what the LMS wants a returned file to be called
    digest: str = ""  # of its content, once that has been read
    late_by: timedelta | None = None  # as the LMS reckons it
    is_draft: bool = False
    source: str = ""  # the download that it came in
    system: System | None = None  # of that download, if not the class's
