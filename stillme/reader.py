"""The one reader for files that people save or type."""

import tomllib
from pathlib import Path
from typing import Any

import charset_normalizer

from stillme.errors import BadInput


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    return str(charset_normalizer.from_bytes(data).best())


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path}: {error}") from None
