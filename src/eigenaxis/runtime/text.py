"""Bytes into text."""

import charset_normalizer

from eigenaxis.errors import InputError

# Given every encoding, the library takes cp1252 for cp1250.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]


def encoding_of(content: bytes, name: str, remedy: str = "Save it as UTF-8 text.") -> str:
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    if not matches:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. {remedy}")
    found = [match.encoding for match in matches]
    # The library ranks cp1252's letters above UTF-8's symbols, and would read a minus sign as "âˆ’".
    return "utf_8" if found[0] == "cp1252" and "utf_8" in found else found[0]


def decoded(content: bytes, name: str) -> str:
    """A whole file's text, without a byte-order mark."""
    return content.decode(encoding_of(content, name)).removeprefix("\ufeff")
