"""Verdicts that a rule gives in place of the score: the site's lists, and then the user's own opinion."""

from collections.abc import Sequence

import numpy as np

from streamnb.journal.hashes import hash_sender
from streamnb.journal.opinions import Opinions
from streamnb.messages.contents import Content
from streamnb.messages.predictions import VERDICTS
from streamnb.messages.scored import RULES, ScoredMessages
from streamnb.models.mail_settings import MailSettings
from streamnb.models.settings import ModelSettings
from streamnb.reading.mail.parsed import ParsedMail


class MailRules:
    """It goes with a model's name, so it has the lists of that name's section as well as the model's own."""

    def __init__(self, *settings: ModelSettings) -> None:
        sections = [each for each in settings if isinstance(each, MailSettings)]
        self.is_personal = any(section.personal for section in sections)
        self._listed = {sender: "allow" for section in sections for sender in section.allow}
        self._listed |= {sender: "block" for section in sections for sender in section.block}

    @property
    def has_rules(self) -> bool:
        return self.is_personal or bool(self._listed)

    def overrule(
        self, scored: ScoredMessages, contents: Sequence[Content], users: Sequence[str | None], opinions: Opinions
    ) -> ScoredMessages:
        """The score and the probabilities stay the shared model's."""
        predictions = scored.predictions
        if predictions.verdicts is None:
            return scored
        verdicts, best, rules = predictions.verdicts.copy(), predictions.best.copy(), np.zeros(scored.length, np.int64)
        for row, (content, user) in enumerate(zip(contents, users, strict=True)):
            if isinstance(content, ParsedMail) and (
                ruled := self._rule(content, user, opinions, scored.positions.item(row))
            ):
                rules[row], verdicts[row] = RULES.index(ruled[0]), VERDICTS.index(ruled[1])
                best[row] = predictions.labels.index(ruled[1]) if predictions.labels else 0
        return scored._replace(predictions=predictions._replace(verdicts=verdicts, best=best), rules=rules)

    def _rule(self, letter: ParsedMail, user: str | None, opinions: Opinions, position: int) -> tuple[str, str] | None:
        """With its verdict."""
        listed = {self._lookup(sender) for sender in letter.senders.found[:100]} if self._listed else set()
        if "block" in listed:
            return "block", "spam"
        if "allow" in listed and not letter.may_be_forged:
            return "allow", "ham"
        if (
            user
            and self.is_personal
            and (opinion := opinions.in_force(hash_sender(letter.source.name), user, position))
        ):
            return (
                None if opinion.said.label == "ham" and letter.may_be_forged else ("personal", str(opinion.said.label))
            )
        return None

    def _lookup(self, address: str) -> str | None:
        """The narrowest entry wins."""
        address = address.rstrip(".")
        domain = address.rpartition("@")[2]
        parents = (f"@{domain[at:]}" for at, character in enumerate(domain) if character == ".")
        return next(filter(None, map(self._listed.get, (address, f"@{domain}", *parents))), None)
