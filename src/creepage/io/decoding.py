"""Bytes to text."""

import codecs
import io
import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import chardet

from creepage.core.errors import InputError

# Further code pages took Western headers, such as "t (µs),I (µA)" and "a (m/s²)", for their own.
_CANDIDATES = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1254", "cp1251", "gb18030")
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_WORD = re.compile(rb"[@-\xff]+")
_MOST_LINES = 2000  # Bounds the time of detection.


class Decoded(NamedTuple):
    text: str
    encoding: str


def decode(data: bytes, encoding: str | None, place: object) -> Decoded:
    name = encoding_of([data], encoding)
    try:
        return Decoded(data.decode(name).removeprefix("\ufeff"), name)
    except UnicodeError:
        remedy = "If it is text, name its encoding with --encoding."
        raise InputError(f"{place} is not text in {name}. {remedy}") from None


def encoding_of(pieces: Sequence[bytes], named: str | None) -> str:
    """The encoding named, or else the one that chardet finds."""
    found = named or chardet.detect(_words(pieces), include_encodings=_CANDIDATES)["encoding"]
    return codecs.lookup(found or "utf-8").name


def _words(pieces: Sequence[bytes]) -> bytes:
    """The words that are not ASCII. Among numbers, chardet takes most Western ones for Cyrillic."""
    if pieces[0].startswith(_WIDE_MARKS):
        return pieces[0][:1024]
    lines = (line for piece in pieces if not piece.isascii() for line in io.BytesIO(piece))
    text = b"".join(islice((line for line in lines if not line.isascii()), _MOST_LINES))
    words = (word for word in dict.fromkeys(_WORD.findall(text)) if not word.isascii())
    # It scores pairs of bytes, so each word needs a start and an end.
    return b"".join(b" %b;" % word for word in words)
