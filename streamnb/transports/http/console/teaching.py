"""The console teaches one message at a time, which is either pasted or picked from the history.

Giving a message the label that it already has changes nothing, and a label that the page hasn't seen is not replaced.
"""

import asyncio
from difflib import get_close_matches
from itertools import islice

from pydantic import Field

from streamnb.engine.actions.requests import new_action_id
from streamnb.engine.history.query import HistoryRow
from streamnb.engine.pipeline.batch import Origin
from streamnb.engine.service import Service
from streamnb.engine.views.teacher_views import Identity
from streamnb.errors import Refusal
from streamnb.messages.contents import shown, stored_content
from streamnb.messages.layout import Layout
from streamnb.messages.message import LONGEST_NAMES, Message, as_user
from streamnb.messages.outcomes import Answer
from streamnb.messages.record import Record
from streamnb.reading.mail.parsed import ParsedMail
from streamnb.sections import Section
from streamnb.transports.http.console.pasted import KnownModels, PastedFormat, PastedMessage, read_pasted

MOST_CHECKED, MOST_NOTES = 200, 10  # of a record's attributes
_SAME_ID_NOTE = (
    "An earlier mail has this Message-ID, but reads differently, so this would be a lesson of its own. "
    "If they are the same mail, drop its file here, or label it under History."
)


class PasteParameters(Section):
    """These query parameters say how to read what is pasted. What they don't give is guessed."""

    format: PastedFormat | None = None
    model: str | None = Field(None, max_length=LONGEST_NAMES["model"])


class MessageReference(HistoryRow):
    """These query parameters name one message of the history."""

    model: str = Field(max_length=LONGEST_NAMES["model"])
    id: str = Field(min_length=1, max_length=LONGEST_NAMES["id"])


class LabelParameters(Section):
    """These query parameters give a label, and the teacher who gives it."""

    by: str = Field(min_length=1, max_length=LONGEST_NAMES["by"])
    label: str = Field(min_length=1, max_length=LONGEST_NAMES["label"])
    seen: str | None = None  # the label that the page showed for the message, which is empty if it had none


class ConsoleTeaching:
    """This class explains pasted messages and teaches labels, on behalf of the console's routes."""

    def __init__(self, service: Service, layout: Layout) -> None:
        self._service, self._teacher_views, self._layout = service, service.views.teaching, layout
        self._turn = asyncio.Lock()  # so that of two labels at the same moment, the second sees the first

    async def read(self, data: bytes, parameters: PasteParameters) -> Answer:
        """Return what the pasted data is taken for, and what the model makes of it. Nothing is changed."""
        pasted = self._pasted(data, parameters)
        identity = await self._teacher_views.identify(pasted.message)
        prediction = await self._service.views.explain(pasted.message)
        if "error" in prediction:
            raise Refusal(prediction["cause"], prediction["error"])
        example = await self._teacher_views.example(identity.model)
        return prediction | _content(pasted.message) | {
            "format": pasted.format,
            "given_label": pasted.message.label,
            "current_label": identity.label,
            "notes": [_SAME_ID_NOTE] if identity.has_namesake else self._notes(pasted, identity.model, example),
            "example": example,
        }  # fmt: skip

    async def teach_pasted(self, data: bytes, parameters: PasteParameters, label: LabelParameters) -> Answer:
        given = self._pasted(data, parameters).message
        identity = await self._teacher_views.identify(given)
        message = Message(None, None) if identity.came_before else Message(given.kind, given.content)
        message.vector = None if identity.came_before else given.vector
        return await self._teach(message, identity, label)

    async def teach_picked(self, picked: MessageReference, label: LabelParameters) -> Answer:
        """Teach the label of a message that was picked from the history. With a user, it is that user's report."""
        message = Message(None, None)
        message.user = as_user(picked.user)
        return await self._teach(message, Identity(picked.model, picked.id, int(picked.key, 16), None), label)

    async def _teach(self, message: Message, identity: Identity, label: LabelParameters) -> Answer:
        message.model, message.id, message.key = identity.model, identity.id, identity.key
        message.label, message.by = self._teacher_views.spell(identity.model, label.label), label.by
        async with self._turn:
            current = self._teacher_views.label(identity.model, identity.key)
            said = {"label": message.label, "was": current, "by": label.by, "user": message.user}
            if current not in (None, message.label) and label.seen not in (None, current):
                return said | {
                    "outcome": "conflict",
                    "by": self._teacher_views.teacher_of(identity.model, identity.key),
                }
            if message.label == current and not message.user:  # a report may still change its user's opinion
                return said | {"outcome": "already_known"}
            (answer,) = await self._service.handle([message], "http", Origin(int(new_action_id(), 16)))
        if "error" in answer:
            raise Refusal(answer["cause"], answer["error"])
        return said | {key: answer.get(key) for key in ("outcome", "action", "personal", "warning")}

    def _pasted(self, data: bytes, parameters: PasteParameters) -> PastedMessage:
        def type_of(model: str | None, name: str) -> str | None:
            return views.attribute_type(views.model_for(parameters.model or model, "features"), name)

        views = self._teacher_views
        pasted = read_pasted(data, parameters.format, self._layout, KnownModels(views.model_names, type_of))
        pasted.message.model = parameters.model or pasted.message.model
        pasted.message.check()
        return pasted

    def _notes(self, pasted: PastedMessage, model: str, example: Answer | None) -> list[str]:
        """Return warnings about keys that aren't read, and attributes that the model doesn't know in this form."""
        notes = [f"These keys are not read: {', '.join(pasted.unread)[:200]}."] if pasted.unread else []
        if not self._teacher_views.choices(model):
            return notes
        usual = list(example.get("features", ())) if example else []
        for name, value in islice(self._teacher_views.attributes(model, pasted.message).items(), MOST_CHECKED):
            learned = self._teacher_views.attribute_type(model, name)
            if not learned and value is not None:
                guesses = "".join(f" Is it “{each}”?" for each in get_close_matches(name[:80].lower(), usual, 1))
                notes.append(f"The model has never learned the attribute “{name[:80]}”.{guesses}")
            elif learned == "number" and isinstance(value, str | bool):
                notes.append(f"The model has learned “{name[:80]}” as a number, and this is none.")
        return notes[:MOST_NOTES]


def _content(message: Message) -> Answer:
    """Return the message's content as the history would show it."""
    if message.kind != "email":
        return shown(stored_content(Record(message.content, None) if message.kind == "features" else message.content))
    mail = ParsedMail(message.content)
    return {"from": mail.author, "subject": mail.subject} | shown(stored_content(mail))
