"""Our results as JSON values and back, exactly. Only our own data types are ever rebuilt."""

import base64
import io
import sys
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import numpy as np

_SEQUENCES = {"list": list, "tuple": tuple}


def to_plain(value: Any) -> Any:
    """A scalar stays as it is; anything else becomes a pair of its kind and its content."""
    kind = f"{type(value).__module__}:{type(value).__name__}"
    if isinstance(value, Enum):
        return [kind, value.value]
    if is_dataclass(value):
        return [kind, {field.name: to_plain(getattr(value, field.name)) for field in fields(value)}]
    if isinstance(value, np.ndarray | np.generic | range):
        np.save(stream := io.BytesIO(), value, allow_pickle=False)
        shape = "number" if isinstance(value, np.generic) else "array"
        return [shape, base64.b64encode(stream.getbuffer()).decode()]
    if isinstance(value, Mapping):
        return ["dict", [to_plain(pair) for pair in value.items()]]
    if isinstance(value, list | tuple):
        return ["list" if isinstance(value, list) else "tuple", [*map(to_plain, value)]]
    return value


def from_plain(plain: Any) -> Any:
    if not isinstance(plain, list):
        return plain
    kind, content = plain
    if kind in _SEQUENCES:
        return _SEQUENCES[kind](map(from_plain, content))
    if kind == "dict":
        return dict(map(from_plain, content))
    if kind in ("array", "number"):
        array = np.load(io.BytesIO(base64.b64decode(content)), allow_pickle=False)
        return array if kind == "array" else array[()]
    own = _own_type(kind)
    if issubclass(own, Enum):
        return own(content)
    return own(**{name: from_plain(value) for name, value in content.items()})


def _own_type(kind: str) -> Any:
    module, name = kind.split(":")
    loaded = sys.modules.get(module) if module.startswith("creepage.") else None
    found = getattr(loaded, name, None)
    if not (isinstance(found, type) and (is_dataclass(found) or issubclass(found, Enum))):
        raise LookupError(kind)
    return found
