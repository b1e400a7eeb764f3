"""Addresses that may hold a password: as a library must get them, and as a user may see them."""

import re
from urllib.parse import quote, urlsplit

_URL = re.compile(
    r"""(?P<scheme>[\w+.-]+://)
    (?:(?=[^/]*[:@])(?P<login>(?:(?!\?\w+=).)*)@)?  # up to the last @ before any ?key=
    (?P<place>[^?]*)(?P<query>.*)""",
    re.VERBOSE | re.DOTALL,
)


def escaped(address: str) -> str:
    """With its password percent-encoded. Raises ValueError if its port is no number.

    SQLAlchemy ends a password at its first `@`, and urllib at its first `/`. They then take the
    rest for a host, look that up, and quote it in their errors.
    """
    if not (url := _URL.fullmatch(address)):
        return address
    urlsplit(f"//{url['place']}").port  # noqa: B018
    login = "" if url["login"] is None else f"{quote(url['login'], safe=':%')}@"
    return url["scheme"] + login + url["place"] + quote(url["query"], safe="?&=%+/:,;")


def without_secrets(address: str) -> str:
    """Without the login and the query, either of which may hold a password or a token."""
    if "://" not in address:
        return address
    scheme = address.partition("://")[0]
    try:
        url = urlsplit(escaped(address))
    except ValueError:  # What stands for its port may be a password.
        return f"{scheme}://…"
    return f"{scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
