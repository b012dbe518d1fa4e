"""The pipeline: the one way from messages to predictions, lessons and the history."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from streamnb.engine.history.batches import HistoryBatch
from streamnb.engine.pipeline.batch import Batch
from streamnb.engine.pipeline.planner import Origin, Planner
from streamnb.engine.storage.local_journal import LocalJournal
from streamnb.engine.storage.state import State
from streamnb.errors import Refusal
from streamnb.journal.entries import Entry
from streamnb.messages.message import DEFAULT_MODELS, Message
from streamnb.messages.outcomes import Outcome
from streamnb.reading.mail.parsed import ParsedMail

CHUNK_MESSAGES, CHUNK_BYTES = 2000, 2**20  # between turns for other clients


class Journal(Protocol):
    """Where a batch's entries go. Other replicas write a shared one too, and it is folded some time later."""

    is_shared: bool

    async def write(self, results: Batch) -> None:
        """Store the entries. A journal that isn't shared folds them too, which scores the messages."""

    async def folded(self, results: Batch) -> None:
        """Return once the results have their outcomes."""


class MainJournal(Journal, Protocol):
    """The one for all that doesn't bring its own."""

    async def act(self, entry: Entry) -> Outcome: ...


class Pipeline:
    def __init__(self, state: State, local: LocalJournal, default_model: str | None) -> None:
        self._state, self._local, self.default_model = state, local, default_model
        self.journal: MainJournal = local
        self.on_recorded: Callable[[list[HistoryBatch]], None] = lambda records: None

    async def submit(
        self, messages: Sequence[Message | Refusal], origin: Origin, journal: Journal | None = None
    ) -> Batch:
        """Score and learn. Returns once each lesson is durable or refused."""
        journal, arrived = journal or self.journal, self._state.fold.position
        results = await self._plan(messages, origin, journal.is_shared)
        if journal.is_shared:  # its predictions commit together with its lessons
            await self._score(results)
        await journal.write(results)
        await self._score(results)
        self._record(results, self._state.history.settings.text, arrived)
        await journal.folded(results)
        return results

    async def classify(self, messages: Sequence[Message | Refusal]) -> Batch:
        """Score, and change nothing."""
        results = await self._plan(messages, None, is_shared=False)
        await self._score(results)
        return results

    async def note(self, messages: Sequence[Message | Refusal]) -> None:
        """Only keep what late labels need: another replica has dealt with these."""
        contents = [message for message in messages if isinstance(message, Message) and message.kind]
        self._record(await self._plan(contents, Origin(is_sampled=False), is_shared=False), keeps_text=False, arrived=0)

    def read_ahead(self, messages: Sequence[Message | Refusal]) -> None:
        """On any thread: do the slow part of reading mail, before it is submitted."""
        for message in messages:
            if isinstance(message, Message) and message.kind == "email" and not message.parsed_mail:
                served = self._state.fold.models.get(message.model or self.default_model or DEFAULT_MODELS["email"])
                if served and len(message.content) <= CHUNK_BYTES:
                    message.parsed_mail = ParsedMail(message.content)
                    served.extractor.read_ahead(message.parsed_mail)

    async def _plan(self, messages: Sequence[Message | Refusal], origin: Origin | None, is_shared: bool) -> Batch:
        if not self._state.fold.models:
            messages = [Refusal("unavailable", "the models are still being restored")] * len(messages)
        planner = Planner(self._state, self.default_model, origin, is_shared)
        for chunk, has_feedback in _chunks(messages):
            await asyncio.sleep(0)
            if has_feedback and origin:
                await self._local.free()
            planner.add(chunk)
        return planner.results

    async def _score(self, results: Batch) -> None:
        """Those that the fold hasn't scored, with the models as they are."""
        for number, run in enumerate(run for run in results.runs if run.contents and not run.scored):
            if number:
                await asyncio.sleep(0)
            run.scored = [run.served.score(run.x, self._state.fold.position)]
        for run in results.runs:
            run.overrule()

    def _record(self, results: Batch, keeps_text: bool, arrived: int) -> None:
        """Less the messages that were erased after they `arrived`, at that position."""
        refused, erasures = set(results.refusals), self._state.fold.erasures
        records = [record for run in results.runs for record in run.records(refused, keeps_text)]
        if erasures and erasures[-1].position >= arrived:
            names = [name for position, *names in erasures if position >= arrived for name in names if name]
            records = [record.without(np.array(names, np.uint64)) for record in records]
        self._state.history.append(records)
        self.on_recorded(records)


def _chunks(messages: Sequence[Message | Refusal]) -> Iterator[tuple[Sequence[Message | Refusal], bool]]:
    """Each with whether it has a message without content."""
    start, size, has_feedback = 0, 0, False
    for end, message in enumerate(messages, 1):
        if isinstance(message, Message):
            size += message.size
            has_feedback = has_feedback or not message.kind
        if end == len(messages) or end - start == CHUNK_MESSAGES or size > CHUNK_BYTES:
            yield messages[start:end], has_feedback
            start, size, has_feedback = end, 0, False
