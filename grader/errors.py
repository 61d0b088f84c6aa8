"""The two ways in which a command can fail. Neither is ever charged to a student."""


class InputError(Exception):
    """The arguments, the course or a file cannot be used. Commands exit with 2."""


class GraderFault(Exception):
    """The grader or one of the course's checks broke. Commands exit with 3."""
