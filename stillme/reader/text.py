"""Bytes and text of a file that a person saved, whatever saved it."""

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING

from stillme.errors import BadInput

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

MAX_BYTES = 64 * 2**20

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb18030", "gb2312", "cp1252"]


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise BadInput(f"{path} is larger than the limit of {MAX_BYTES >> 20} MB")
    return data


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def decode(data: bytes, path: Path) -> str:
    """Text with plain line ends and no byte-order mark. Valid Unicode is never taken for anything else."""
    import charset_normalizer

    readings = charset_normalizer.from_bytes(
        data, steps=64, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    ranked = sorted((_doubt(reading), str(reading)) for reading in readings)
    tied = len(ranked) > 1 and ranked[0][0] == ranked[1][0]
    if not ranked or tied or "\0" in ranked[0][1]:
        raise BadInput(f"{path} is not text, or its encoding is unclear; save it as UTF-8")
    return re.sub(r"\r\n?", "\n", ranked[0][1]).replace("\ufeff", "")


def _doubt(reading: "CharsetMatch") -> tuple[bool, float, bool]:
    """Unicode comes first, then the least garbled, then everyday Chinese, which GB2312 holds."""
    encodings = reading.could_be_from_charset
    return not reading.encoding.startswith("utf"), reading.chaos, "gb2312" not in encodings
