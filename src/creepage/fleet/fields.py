"""What users may send, checked in one place for the API and the forms."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from creepage.core.errors import InputError
from creepage.core.grade import Grade
from creepage.core.kinds import Kind
from creepage.core.text import printable
from creepage.fleet.errors import first_fault

Shape = TypeVar("Shape")


def _plain(text: str) -> str:
    if printable(text) != text:
        raise ValueError("must be free of control characters")
    if text.strip() in (".", ".."):
        raise ValueError("must be a name that an address can hold")
    return text.strip()


Name = Annotated[str, Field(max_length=200), AfterValidator(_plain)]
Id = Annotated[str, Field(max_length=200, pattern=r"\S"), AfterValidator(_plain)]
Note = Annotated[
    str, Field(max_length=2000), AfterValidator(lambda text: printable(" ".join(text.split())))
]


class Sent(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class NewAsset(Sent):
    """What is left out stays as it is."""

    id: Id
    kind: Kind
    site: Name | None = None
    bay: Name | None = None
    phase: Name | None = None
    unit: Literal["V", "C"] | None = None
    simulated: bool = False


class NewOutcome(Sent):
    time: str
    grade: Grade
    failure_mode: Name = ""
    note: Note = ""
    replaced: bool = False


class NewTable(Sent):
    kind: Kind | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal["point", "comma"] | None = None
    sheet: Name | None = None


class Acknowledgement(Sent):
    note: Note = ""


class Webhook(Sent):
    url: str = Field(max_length=2000)


def checked(shape: type[Shape] | TypeAdapter[Shape], given: Any) -> Shape:
    """`given` is JSON text as bytes, or Python values."""
    adapter = shape if isinstance(shape, TypeAdapter) else TypeAdapter(shape)
    try:
        return (adapter.validate_json if type(given) is bytes else adapter.validate_python)(given)
    except ValidationError as error:
        raise InputError(first_fault(error)) from None
