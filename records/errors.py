"""The errors that users see."""


class ShardwrightError(Exception):
    """The data or the job failed. The message says what happened, where, and what to do next."""


class UsageError(ShardwrightError, ValueError):
    """The command or call was wrong."""


class BadRow(Exception):
    """This row cannot become a record. The message is its reason in rejected.csv."""


class MissingFile(BadRow):
    """A file that the row names is absent: the one kind of bad row that --skip-missing forgives."""


def explain(error: OSError) -> str:
    """An operating system's error as a path and a cause, without its number."""
    cause = error.strerror or str(error)
    return f"{error.filename}: {cause}" if error.filename else cause
