"""Every request is carried out as a journal entry, whose outcome gives the answer."""

from streamnb.engine.pipeline.pipeline import Pipeline
from streamnb.journal.entries import Entry
from streamnb.messages.outcomes import Answer, Outcome


async def journalled(pipeline: Pipeline, entry: Entry) -> Outcome:
    """Have the entry stored and folded. Return its outcome, or raise its refusal."""
    outcome = await pipeline.journal.act(entry)
    if outcome.refusal:
        raise outcome.refusal
    return outcome


def with_warning(answer: Answer, *warnings: str | None) -> Answer:
    return answer | {"warning": "; ".join(filter(None, warnings))} if any(warnings) else answer
