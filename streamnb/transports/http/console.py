"""The console: one page, allowed to run only its own script and to talk only to this daemon."""

import base64
import hashlib
from importlib.resources import files

from starlette.responses import HTMLResponse


def console_page() -> HTMLResponse:
    page, script = (files(__package__).joinpath(f"console.{kind}").read_text("utf-8") for kind in ("html", "js"))
    checksum = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{checksum}'; style-src 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    page = page.replace("<script></script>", f"<script>{script}</script>")
    return HTMLResponse(page, headers={"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff"})
