"""Bytes to text."""

import codecs
import io
import re
from itertools import islice
from typing import NamedTuple

import chardet

from creepage.core.errors import InputError

# Further code pages took Western headers, such as "t (µs),I (µA)" and "a (m/s²)", for their own.
_CANDIDATES = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1254", "cp1251", "gb18030")
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_WORD = re.compile(rb"[@-\xff]+")
_BLOCK_BYTES, _MOST_BLOCKS = 1 << 14, 16  # 256 kB of text bounds the time of detection.


class Decoded(NamedTuple):
    text: str
    encoding: str


def decode(data: bytes, encoding: str | None, place: object) -> Decoded:
    """In the encoding named, or else in the one that chardet finds."""
    encoding = encoding or chardet.detect(_words(data), include_encodings=_CANDIDATES)["encoding"]
    name = codecs.lookup(encoding or "utf-8").name
    try:
        return Decoded(data.decode(name).removeprefix("\ufeff"), name)
    except UnicodeError:
        remedy = "If it is text, name its encoding with --encoding."
        raise InputError(f"{place} is not text in {name}. {remedy}") from None


def _words(data: bytes) -> bytes:
    """The words that are not ASCII. Among numbers, chardet takes most Western ones for Cyrillic."""
    if data.startswith(_MARKS):
        return data[:_BLOCK_BYTES]
    stream = io.BytesIO(b"" if data.isascii() else data)
    blocks = iter(lambda: stream.read(_BLOCK_BYTES) + stream.readline(), b"")
    text = b"".join(islice((block for block in blocks if not block.isascii()), _MOST_BLOCKS))
    # It scores pairs of bytes, so each word needs a start and an end.
    return b"".join(b" %b;" % w for w in dict.fromkeys(_WORD.findall(text)) if not w.isascii())
