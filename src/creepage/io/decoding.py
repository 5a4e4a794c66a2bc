"""Bytes to text."""

import charset_normalizer

from creepage.core.errors import InputError

# Not GB18030, which would also take the cp1252 bytes of "µA" for a Chinese character.
_CANDIDATES = ["utf_8", "utf_16", "utf_32", "cp1252", "gb2312"]


def decode(data: bytes, encoding: str | None, place: object) -> str:
    # A table is not prose, so the library's scoring of text is turned down to nothing.
    match = charset_normalizer.from_bytes(
        data,
        cp_isolation=[encoding] if encoding else _CANDIDATES,
        steps=1,
        chunk_size=1,
        threshold=100.0,
    ).best()
    if match is None:
        raise InputError(
            f"{place} is not text in {encoding or 'UTF-8, UTF-16, cp1252 or GB2312'}. "
            "If it is text, name its encoding with --encoding."
        )
    return str(match)
