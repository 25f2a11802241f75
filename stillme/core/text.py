"""Small operations on English and Chinese text. Agent processes import this, so it stays light."""

import hashlib
import json
import re
from typing import Literal
from urllib.parse import parse_qsl, urlencode, urlsplit

Language = Literal["en", "zh"]

SHORTEST_SECRET = 8
"""A shorter key, such as `ollama`, is a placeholder. Hiding it would damage ordinary words in replies."""

HAN = re.compile(r"[\u3400-\u4dbf\u4e00-\u9fff]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")


def clean(text: str) -> str:
    """Replace lone surrogates, which can be neither sent nor written."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def escape_controls(text: str) -> str:
    """Write each control character, except tabs and line ends, as a visible escape such as `\\x1b`."""
    return re.sub(r"(?!\r\n)[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", text)


def one_line(text: str) -> str:
    return " ".join(text.split())


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith(tuple(".!?。！？")) else ".")


def clip(text: str, limit: int) -> str:
    """Shorten `text` to `limit` characters, ending with an ellipsis if it was cut."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def percent(share: float, digits: int = 0) -> str:
    """A share is never rounded to 100% or to 0%."""
    least = 0.01 / 10**digits
    sign = ">" if 1 - least < share < 1 else "<" if 0 < share < least else ""
    return f"{sign}{min(max(share, least), 1 - least) if sign else share:.{digits}%}"


def slug(name: str) -> str:
    """A name that is safe as one part of a path."""
    safe = re.sub(r"[^\w.-]", "_", name)
    return safe if safe.strip(".") else "_" * max(len(safe), 1)


def digest(*values: object, length: int = 12) -> str:
    """A stable hash of JSON values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:length]


def seed_from(*values: object) -> int:
    """A seed that depends only on `values`. It has 31 bits, which every provider accepts."""
    return int(digest(*values, length=8), 16) >> 1


def words(text: str) -> list[str]:
    """Lower-case words, without punctuation; Chinese is segmented."""
    text = text.casefold().replace("’", "'")
    if HAN.search(text):
        import rjieba

        text = re.sub(f"{HAN.pattern}+", lambda run: f" {' '.join(rjieba.cut(run[0]))} ", text)
    return _WORD.findall(text)


def fewest_tokens(text: str) -> int:
    """A lower bound on the number of tokens: one per word, and one per two Chinese characters."""
    rest, han = (text, 0) if text.isascii() else HAN.subn(" ", text)
    return min(len(rest.split()), len(rest) // 4) + han // 2


def shown_address(url: str) -> str:
    """A URL without the parts that may hold a secret: user, password and query."""
    return re.sub(r"(?<=//)[^/]*@|[?#].*", "", url)


def recorded_address(url: str) -> str:
    """How result files name an endpoint: no secret, and only a hash of the rest of the query."""
    query = sorted(pair for pair in parse_qsl(urlsplit(url).query) if not is_secret(*pair))
    return shown_address(url).rstrip("/") + (f"#{digest(query, length=4)}" if query else "")


def is_secret(name: str, value: str = "") -> bool:
    """Whether a parameter of a URL may be a credential."""
    return len(value) > 15 or bool(re.search(r"key|token|secret|pass|sig|auth|code", name, re.IGNORECASE))


def address_to_paste(url: str) -> str:
    """The URL with a placeholder for each secret, for a command that a person will run."""
    address = urlsplit(re.sub(r"(?<=//)[^/]*@", "YOUR_LOGIN@", url))
    query = parse_qsl(address.query)
    shown = [(name, "YOUR_KEY" if is_secret(name, value) else value) for name, value in query]
    return address._replace(query=urlencode(shown), fragment="").geturl()
