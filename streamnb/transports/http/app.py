"""The routes."""

import asyncio
import codecs
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from streamnb.engine.actions import Action, LabelCluster, Settle, Undo
from streamnb.engine.message import Message, MessageFields, from_object
from streamnb.engine.parsing import LARGEST_MESSAGE, MOST_VALUES, parse_batch, parse_json, too_large
from streamnb.engine.service import Service
from streamnb.errors import Failure, Refusal
from streamnb.transports.http.console import console_page

LARGEST_BATCH = 10_000
ACTION_VALUES = 100
BODY_SECONDS, BUFFERED_BYTES = 60, 256 * 2**20


def make_app(
    service: Service, metrics: Callable[[], bytes], renamed: Mapping[str, str], local: bool = False
) -> FastAPI:
    """The `local` app, on the state folder's socket, also takes the end of a file."""
    app = FastAPI(title="streamnb", version=version("streamnb"), docs_url=None, redoc_url=None)
    bodies = Bodies()
    one = MessageFields.model_json_schema()
    one_or_many = _body({"oneOf": [one, {"type": "array", "items": one, "maxItems": LARGEST_BATCH}]})

    async def answer(request: Request, learn: bool) -> Response:
        transport = "command" if local else "http"
        try:
            body = parse_batch(await bodies.read(request))
        except Refusal as refusal:
            await service.handle([refusal], transport, learn=False)
            raise
        if not isinstance(body, list):
            (result,) = await service.handle([from_object(body, renamed)], transport, learn)
            return _json(result.to_json(), _status(result.outcome.refusal))
        if len(body) > LARGEST_BATCH:
            raise Refusal("too_large", f"a batch holds at most {LARGEST_BATCH:,} messages")
        messages: list[Message | Refusal] = [from_object(item, renamed) for item in body]
        return _json([result.to_json() for result in await service.handle(messages, transport, learn)])

    @app.post("/v1/messages", openapi_extra=one_or_many, responses=_REFUSALS)
    async def messages(request: Request) -> Response:
        """Score and learn. Each result is the prediction with an `outcome`, sent once its lesson is durable."""
        return await answer(request, learn=True)

    @app.post("/v1/classify", openapi_extra=one_or_many, responses=_REFUSALS)
    async def classify(request: Request) -> Response:
        """Score and change nothing, clusters included."""
        return await answer(request, learn=False)

    @app.post("/v1/explain", openapi_extra=_body(one), responses=_REFUSALS)
    async def explain(request: Request) -> Response:
        """The prediction with an `explanation`, whose baseline and terms add up to the score."""
        result = service.engine.explain(from_object(parse_json(await bodies.read(request)), renamed))
        return _json(result, 422 if "error" in result else 200)

    def offer(kind: type[Action]) -> None:
        @app.post(
            kind.route, name=kind.__name__, description=kind.__doc__, openapi_extra=_body(kind.model_json_schema())
        )
        async def act(request: Request) -> Response:
            body = parse_json(await bodies.read(request), MOST_VALUES if local else ACTION_VALUES)
            try:
                action = kind.model_validate(body)
            except ValidationError as error:
                fault = error.errors(include_input=False)[0]
                raise Refusal("invalid", f"{'.'.join(map(str, fault['loc']))[:80]}: {fault['msg']}") from None
            outcome = await service.act(action)
            if outcome.refusal:
                raise outcome.refusal
            return _json(action.answer(outcome))

    for kind in (Undo, LabelCluster, Settle) if local else (Undo, LabelCluster):
        offer(kind)

    @app.get("/v1/status")
    async def status() -> Response:
        """Each model's classes, position, digest and recent quality."""
        return _json(service.engine.status())

    @app.get("/v1/clusters")
    async def clusters() -> Response:
        """Each model's clusters, largest first."""
        return _json(service.engine.clusters())

    @app.get("/metrics")
    async def scrape() -> Response:
        """Prometheus metrics."""
        return Response(metrics(), media_type="text/plain; version=0.0.4")

    @app.get("/healthz")
    async def healthz() -> Response:
        """503 if the daemon should be restarted."""
        return _json({"alive": service.alive()}, 200 if service.alive() else 503)

    @app.get("/readyz")
    async def readyz() -> Response:
        """503, with the reasons, while the daemon is catching up or can't learn."""
        troubles = list(service.troubles.values())
        return _json({"ready": not troubles, "troubles": troubles}, 503 if troubles else 200)

    @app.get("/readyz/scoring")
    async def scoring() -> Response:
        """503 only while the daemon can't score, or is stopping. Kafka and the disk aren't needed for that."""
        troubles = [service.troubles[part] for part in ("start", "stop") if part in service.troubles]
        if not service.engine.fold.models:
            troubles.append("the models are being restored")
        return _json({"ready": not troubles, "troubles": troubles}, 503 if troubles else 200)

    @app.get("/", include_in_schema=False)
    async def console() -> Response:
        return console_page()

    @app.exception_handler(Refusal)
    @app.exception_handler(Failure)
    async def refuse(request: Request, error: Exception) -> Response:
        refusal = error if isinstance(error, Refusal) else Refusal("unavailable", str(error))
        status = 413 if refusal.cause == "too_large" else _status(refusal)
        return _json({"outcome": "refused", "cause": refusal.cause, "error": str(refusal)}, status)

    schema = app.openapi()
    schema.setdefault("components", {})["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"token": []}, {}]
    return app


class Bodies:
    """Reads request bodies within a size, a time, and a memory budget for all of them together."""

    def __init__(self) -> None:
        self._buffered = 0

    async def read(self, request: Request) -> bytes:
        if int(request.headers.get("content-length", 0)) > LARGEST_MESSAGE:
            raise too_large()
        body = bytearray()
        try:
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    self._buffered += len(chunk)
                    if len(body) > LARGEST_MESSAGE:
                        raise too_large()
                    if self._buffered > BUFFERED_BYTES and len(body) > 2**20:
                        raise Refusal("unavailable", "too many large requests at once: try again")
            return bytes(body).removeprefix(codecs.BOM_UTF8)
        except (TimeoutError, ClientDisconnect):
            raise Refusal("malformed", f"the body didn't arrive whole within {BODY_SECONDS} seconds") from None
        finally:
            self._buffered -= len(body)


_REFUSALS: dict[int | str, dict[str, Any]] = {
    413: {"description": "The body or the batch is over its limit."},
    422: {"description": "The message is refused; `cause` and `error` say why."},
    503: {"description": "The lesson can't be stored now."},
}


def _status(refusal: Refusal | None) -> int:
    return 200 if refusal is None else 503 if refusal.cause == "unavailable" else 422


def _json(content: Any, status: int = 200) -> Response:
    return Response(to_json(content), status, {"X-Content-Type-Options": "nosniff"}, "application/json")


def _body(schema: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
