from rowdiff._words import in_keywords


class RowdiffError(Exception):
    """Anything that kept rowdiff from reaching a verdict. Tables that differ are not an error."""

    def __init__(self, message: str = "") -> None:
        super().__init__(in_keywords(message))


class UsageError(RowdiffError, ValueError):
    """A setting, a column name or a job is wrong."""


class InputError(RowdiffError):
    """An input is missing, malformed or past a limit."""


class ResourceError(RowdiffError):
    """Something does not fit in the memory that was allowed."""


class OutputError(RowdiffError):
    """A result or a spill file could not be written."""


class InternalError(RowdiffError):
    """A bug in rowdiff."""
