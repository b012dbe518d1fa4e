"""The console's own files are served from here.

They hold no data, and the page may load from and call nothing but this daemon.
"""

from functools import cache
from importlib.resources import files

from starlette.responses import Response

STATIC = "/static/"
_TYPES = {"js": "text/javascript", "css": "text/css"}
_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def console_page() -> Response:
    page = files(__package__).joinpath("page.html").read_bytes()
    return Response(page, 200, _HEADERS | {"Content-Security-Policy": _POLICY}, "text/html")


def static_file(name: str) -> Response:
    if name not in _static_files():
        return Response(status_code=404)
    return Response(_static_files()[name], 200, _HEADERS, _TYPES.get(name.rpartition(".")[2]))


@cache
def _static_files() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in files(__package__).joinpath("static").iterdir()}
