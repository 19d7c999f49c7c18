"""Keeps passwords and tokens out of whatever is shown or stored."""

import hashlib
import re

HIDDEN = "***"
_URL = re.compile(r"(?<=\w)://([^\s\"<>]*)")
_TOKEN = re.compile(r"(?<=[=;])[^/]+|(?<![\w%~-])(?=[a-z_-]{0,64}[A-Z\d])[\w%~-]{20,}")
_PASSWORD = re.compile(r"^([^/?#:]*):[^/?#]*(?=@)|([?&;](?:pass\w*|pwd?|secret)=)[^&]*", re.IGNORECASE)
_secrets: list[str] = []


def keep_secret(secret: str) -> None:
    """From now on `redact` hides this text wherever it stands."""
    if secret and secret not in _secrets:
        _secrets[:] = sorted([*_secrets, secret], key=len, reverse=True)


def redact(text: str) -> str:
    """Hide the known secrets, and in each URL the user, password, query and path parts that look like tokens."""
    for secret in _secrets:
        text = text.replace(secret, HIDDEN)
    return _URL.sub(lambda match: f"://{_redact_rest(match[1])}", text)


def redact_url(url: str) -> str:
    """For text that is one URL, spaces and quotes included. Anything else is returned as it is."""
    scheme, separator, rest = url.partition("://")
    return f"{scheme}{separator}{_redact_rest(rest)}"


def fingerprint(url: str) -> str | None:
    """A few characters that tell apart URLs which `redact_url` shows alike. None if it hides nothing.

    Passwords are left out, since they name no station and can be guessed. The hash is slow, to spoil guessing the rest.
    """
    scheme, separator, rest = url.partition("://")
    if redact_url(url) == url:
        return None
    text = (scheme + separator + _PASSWORD.sub(r"\1\2", rest)).encode(errors="backslashreplace")
    return hashlib.pbkdf2_hmac("sha256", text, b"streamseg source", 100_000, 4).hex()


def _redact_rest(rest: str) -> str:
    # People paste passwords with an unescaped `/`, `?` or `#`, so all that stands before the last `@` goes.
    user, at, rest = rest.rpartition("@")
    if "?" in user:  # The `@` may be inside the query, and what follows it secret too.
        return HIDDEN
    place, *query = re.split(r"[?#]", rest, maxsplit=1)
    host, slash, path = place.partition("/")
    return f"{HIDDEN * bool(at)}{at}{host}{slash}{_TOKEN.sub(HIDDEN, path)}{f'?{HIDDEN}' * len(query)}"
