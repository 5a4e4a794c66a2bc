"""The service's errors, each with its HTTP status."""

from pydantic import ValidationError

from creepage.core.errors import CreepageError, InputError


class RefusedError(InputError):
    """A request that cannot be granted: 404 for what is not there, 409 for a conflict."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class StorageError(CreepageError):
    """The disk or the database failed. The same request may be sent again."""

    def __init__(self, cause: str) -> None:
        full = "is full" in cause or "No space left" in cause
        what = "The disk is full" if full else "The store is not available"
        super().__init__(f"{what} ({cause}). Mend that, then send the same request again.")
        self.status = 507 if full else 503


def first_fault(error: ValidationError) -> str:
    """The place, value and cause of a fault in a JSON or TOML document."""
    fault = error.errors()[0]
    place = ", ".join(f"item {p + 1}" if isinstance(p, int) else p[:60] for p in fault["loc"])
    if fault["type"] == "extra_forbidden":
        return f"{place}: There is no such field; leave it out."
    given = fault["input"]
    value = "" if isinstance(given, dict | list | bytes) else f", not {given!r:.60}"
    return f"{place or 'The document'}: {fault['msg'].removeprefix('Value error, ')}{value}."
