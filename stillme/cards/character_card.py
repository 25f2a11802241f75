"""Character Card V1, V2 and V3, as JSON or inside a PNG."""

import base64
import io
import re
from pathlib import Path
from typing import Any

from stillme.errors import BadInput

PNG = b"\x89PNG"

_FOR_THE_PROMPT = (
    "name",
    "nickname",
    "system_prompt",
    "description",
    "personality",
    "scenario",
    "first_mes",
    "mes_example",
    "post_history_instructions",
)
_FOR_THE_FRONT_END = re.compile(r"\{\{original\}\}|\{\{(?://|comment:)[^{}]*\}\}|<START>\n?", re.IGNORECASE)


def is_character_card(value: dict[str, Any]) -> bool:
    own_fields = {"first_mes", "mes_example", "creator_notes", "creatorcomment"}
    return str(value.get("spec")).startswith("chara_card") or not own_fields.isdisjoint(value)


def character_profile(card: dict[str, Any]) -> dict[str, Any]:
    """The fields that describe the character: no creator notes, tags, lorebook or extensions."""
    fields = card["data"] if isinstance(card.get("data"), dict) else card
    return {
        key: _FOR_THE_FRONT_END.sub("", value).replace("\r\n", "\n") if isinstance(value, str) else value
        for key in _FOR_THE_PROMPT
        if (value := fields.get(key))
    }


def embedded_json(image: bytes, path: Path) -> bytes:
    """The card in a PNG's text. An image that holds both gives V3."""
    from PIL import PngImagePlugin

    try:
        with PngImagePlugin.PngImageFile(io.BytesIO(image)) as png:
            if png.width * png.height > 2**26:
                raise BadInput(f"{path} is larger than the limit of 64 megapixels")
            chunks = {key.lower(): text for key, text in png.text.items()}
        if encoded := chunks.get("ccv3") or chunks.get("chara"):
            return base64.b64decode(encoded + "==")
    except (OSError, SyntaxError, ValueError):
        raise BadInput(f"{path} is a damaged PNG, or the card in it is") from None
    raise BadInput(
        f"{path} is a picture with no character card in it; editing or sharing may have removed it"
    )
