"""The schema registry and the OAuth token endpoint are asked for JSON over HTTP, with httpx."""

import ssl
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import Any
from urllib.request import getproxies, proxy_bypass

from pydantic_core import from_json

TIMEOUT_SECONDS, LARGEST_REPLY, MOST_REDIRECTS = 5, 2**24, 10
# Replies are read as they are sent, since a few compressed bytes could unpack to far more than the limit.
_HEADERS = {"Accept": "application/json", "Accept-Encoding": "identity", "User-Agent": "streamnb"}


class NoAnswer(Exception):
    """The server couldn't be reached, or didn't answer in HTTP. The error's text never holds a secret."""


def fetch_json(
    url: str, login: tuple[str, str] | None, tls: ssl.SSLContext | None, form: dict[str, str] | None = None
) -> tuple[int, dict[str, Any]]:
    """GET the URL, or POST the form to it, and return the status and the reply.

    The reply is empty unless it is a JSON object within the size limit. Without `tls`, the system's CA store is
    trusted, where httpx would take certifi's. httpx drops the login when a redirect leads to another host or port.
    Redirects are followed here, one at a time, because httpx would read each one's body without a limit.
    """
    import httpx  # most replicas use neither a registry nor OAuth, and save its memory

    options: dict[str, Any] = {"verify": tls or ssl.create_default_context(), "timeout": TIMEOUT_SECONDS}
    try:
        request = httpx.Request("POST" if form else "GET", url, headers=_HEADERS, data=form)
        for _ in range(MOST_REDIRECTS + 1):
            proxy = _proxy_for(request.url.scheme, request.url.netloc.decode())
            with (
                httpx.Client(proxy=proxy, trust_env=False, **options) as client,
                closing(client.send(request, auth=login, stream=True)) as response,
            ):
                if not response.next_request:
                    return response.status_code, _json_object(response.iter_raw())
            request, login = response.next_request, None
    except (httpx.NetworkError, httpx.TimeoutException, httpx.ProxyError) as error:
        raise NoAnswer(str(error)[:200] or type(error).__name__) from None
    except (httpx.HTTPError, httpx.InvalidURL, ImportError, OSError, ValueError) as error:
        # The text of these can quote the reply, or a proxy's URL with its password.
        raise NoAnswer(f"its reply, its URL or the proxy setting can't be used ({type(error).__name__})") from None
    raise NoAnswer("it redirects too often")


def _proxy_for(scheme: str, host: str) -> str | None:
    """Return the proxy that `http_proxy`, `https_proxy` and `no_proxy` choose.

    httpx's own reading fails every request if `all_proxy` names a SOCKS proxy, or `no_proxy` an IPv6 network.
    """
    proxy = None if proxy_bypass(host) else getproxies().get(scheme)
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


def _json_object(chunks: Iterable[bytes]) -> dict[str, Any]:
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > LARGEST_REPLY:
            return {}
    with suppress(ValueError):
        if isinstance(reply := from_json(body), dict):
            return reply
    return {}
