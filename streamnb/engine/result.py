"""What became of one message, and its prediction."""

from dataclasses import dataclass
from typing import Any

from streamnb.engine.content import Content
from streamnb.engine.entry import SCORED, Entry, Outcome
from streamnb.engine.quality import Judgement


@dataclass(slots=True)
class Result:
    """Its outcome is `scored` until its entry, if it has one, is folded."""

    id: str | None = None
    model: str | None = None
    outcome: Outcome = SCORED
    entry: Entry | None = None
    content: Content | None = None
    judgement: Judgement | None = None
    cluster: tuple[int, float, float] | None = None  # its id and probability, and the message's novelty
    position: int = 0
    warning: str | None = None

    def prediction(self) -> dict[str, Any]:
        assert self.judgement
        label, probabilities, score, verdict = self.judgement
        cluster, probability, novelty = self.cluster or (None, None, None)
        prediction = {
            "id": self.id,
            "model": self.model,
            "label": label,
            "probabilities": probabilities,
            "score": score,
            "verdict": verdict,
            "cluster": cluster,
            "cluster_probability": probability,
            "novelty": novelty,
            "position": self.position,
        }
        if not verdict:
            del prediction["verdict"]
        return prediction

    def to_json(self) -> dict[str, Any]:
        if refusal := self.outcome.refusal:
            return {"id": self.id, "outcome": "refused", "cause": refusal.cause, "error": str(refusal)}
        fields = self.prediction() if self.judgement else {"id": self.id, "model": self.model}
        return fields | {"outcome": self.outcome.name} | ({"warning": self.warning} if self.warning else {})
