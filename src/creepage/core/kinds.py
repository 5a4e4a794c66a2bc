"""The kinds of asset."""

from typing import Literal, get_args

Kind = Literal["arrester", "insulator", "stator"]
KINDS: tuple[Kind, ...] = get_args(Kind)
"""Each has a built-in profile of its name. The first is the default."""
