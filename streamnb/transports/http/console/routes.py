"""These routes serve the console's page and its calls under /console.

They are no part of the API, and change with the page.
"""

from collections import Counter
from typing import TypeVar

from fastapi import APIRouter, Request, Response

from streamnb.engine.history.query import HistoryQuery
from streamnb.engine.service import Service
from streamnb.messages.layout import Layout
from streamnb.messages.outcomes import Answer
from streamnb.sections import Section
from streamnb.transports.http.bodies import BodyReader
from streamnb.transports.http.console.claims import ClaimParameters, Claims
from streamnb.transports.http.console.page import STATIC, console_page, static_file
from streamnb.transports.http.console.teaching import (
    ConsoleTeaching,
    LabelParameters,
    MessageReference,
    PasteParameters,
)
from streamnb.transports.http.json_api import json_response, validated

LISTED_ACTIONS = 100

_Parameters = TypeVar("_Parameters", bound=Section)


def console_routes(service: Service, layout: Layout, bodies: BodyReader) -> APIRouter:
    router, views, teaching = APIRouter(), service.views, ConsoleTeaching(service, layout)
    claims = Claims()

    @router.get("/")
    async def page() -> Response:
        return console_page()

    @router.get(STATIC + "{name}")
    async def static(name: str) -> Response:
        return static_file(name)

    @router.get("/console/health")
    async def health() -> Response:
        return json_response(_health(service))

    @router.get("/console/history")
    async def history(request: Request) -> Response:
        found = await views.history(_parameters(HistoryQuery, request))
        for message in found["messages"]:
            message["current_label"] = views.teaching.label(message["model"], int(message["key"], 16))
        return json_response(found)

    @router.get("/console/explain")
    async def explain(request: Request) -> Response:
        picked = _parameters(MessageReference, request)
        label = views.teaching.label(picked.model, int(picked.key, 16))
        return json_response(await views.explain_id(picked.id, picked.model, picked) | {"current_label": label})

    @router.post("/console/claim")
    async def claim(request: Request) -> Response:
        wanted = _parameters(ClaimParameters, request)
        label = views.teaching.label(wanted.model, int(wanted.key, 16))
        return json_response(
            {"is_labelled": bool(label), "is_free": not label and claims.claim(wanted.tab, wanted.key)}
        )

    @router.get("/console/actions")
    async def actions(request: Request) -> Response:
        return json_response({"actions": await views.actions(request.query_params.get("by"), LISTED_ACTIONS)})

    @router.post("/console/read")
    async def read(request: Request) -> Response:
        return json_response(await teaching.read(await bodies.read(request), _parameters(PasteParameters, request)))

    @router.post("/console/teach")
    async def teach(request: Request) -> Response:
        data = await bodies.read(request)
        return json_response(
            await teaching.teach_pasted(
                data, _parameters(PasteParameters, request), _parameters(LabelParameters, request)
            )
        )

    @router.post("/console/label")
    async def label(request: Request) -> Response:
        return json_response(
            await teaching.teach_picked(_parameters(MessageReference, request), _parameters(LabelParameters, request))
        )

    return router


def _parameters(kind: type[_Parameters], request: Request) -> _Parameters:
    """Validate those of the request's query parameters that `kind` declares."""
    return validated(kind, {name: value for name, value in request.query_params.items() if name in kind.model_fields})


def _health(service: Service) -> Answer:
    """Return what the Health screen shows. This waits for nothing, so it answers even while a long undo is folded."""
    views, detectors = service.views, service.drift.detectors if service.drift else {}
    journal, clusters, models = views.journal(), views.cluster_figures(), views.models()
    for name, model in models.items():
        model["choices"] = views.teaching.choices(name)
        model["former_names"] = views.teaching.former_names(name)
        model["drift"] = ["error"] * model["drifting"] + ["evidence"] * (name in detectors and detectors[name].raised)
        model["new_clusters"] = clusters[name].growing if name in clusters else {}
    refused = Counter[str]()
    for (_, cause), count in service.refusals.items():
        refused[cause] += count
    return {
        "troubles": list(service.troubles.values()),
        "input_lag": service.total_input_lag if views.is_replica else None,
        "fold_lag": service.fold_lag if views.is_replica else None,
        "waiting_labels": journal.waiting_labels,
        "history_seconds": journal.history_seconds,
        "messages": service.messages.total(),
        "refused": refused,
        "keeps_text": views.keeps_text,
        "unscored_mail": service.unscored_mail.total(),
        "models": models,
    }
