"""Asking a schema registry or a token endpoint for JSON."""

import base64
import http.client
import ssl
import urllib.error
import urllib.request
from typing import Any

from pydantic_core import from_json

SECONDS, LARGEST_REPLY = 5, 2**24


class NoAnswer(Exception):
    """Its text never has a secret."""


def ask(
    url: str, login: tuple[str, str] | None, tls: ssl.SSLContext | None, form: bytes | None = None
) -> tuple[int, Any]:
    """The status, and the reply if it is a JSON object, or else an empty one."""
    request = urllib.request.Request(url, form, {"Accept": "application/json"})
    if login:
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(':'.join(login).encode()).decode()}")
    try:
        try:
            response = urllib.request.urlopen(request, timeout=SECONDS, context=tls)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            status, body = response.status, response.read(LARGEST_REPLY)
    except (OSError, http.client.HTTPException, ValueError) as error:
        raise NoAnswer(str(getattr(error, "reason", None) or error)[:200]) from None
    try:
        reply = from_json(body)
    except ValueError:
        reply = None
    return status, reply if isinstance(reply, dict) else {}
