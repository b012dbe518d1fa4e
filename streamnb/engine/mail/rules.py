"""A rule may give a mail's verdict in place of the score: first the site's lists, and then the user's own opinion."""

from collections.abc import Sequence

import numpy as np

from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.shadows import by_section
from streamnb.journal.entries import UserReport
from streamnb.journal.hashes import hash_sender
from streamnb.messages.contents import Content
from streamnb.messages.predictions import VERDICTS
from streamnb.messages.scored import RULES, ScoredMessages
from streamnb.models.mail_settings import MailSettings
from streamnb.models.settings import ModelSettings
from streamnb.reading.mail.parsed import ParsedMail


class MailRules:
    """The rules go with a model's name. After a promotion, that name's section counts beside the model's own."""

    def __init__(self, fold: Fold, model: NamedModel) -> None:
        both = by_section(fold.models)[model.name].settings, model.settings
        sections = [settings for settings in both if isinstance(settings, MailSettings)]
        self.is_personal = any(map(is_personal, both))
        self._lists = [section.listed for section in sections if section.listed]
        self._model = model

    @property
    def has_any(self) -> bool:
        return self.is_personal or bool(self._lists)

    def apply(self, scored: ScoredMessages, contents: Sequence[Content], users: Sequence[str | None]) -> ScoredMessages:
        """Return the predictions with the verdicts that rules give. Scores and probabilities stay the model's."""
        predictions = scored.predictions
        if predictions.verdicts is None:
            return scored
        verdicts, best, rules = predictions.verdicts.copy(), predictions.best.copy(), np.zeros(scored.length, np.int64)
        for row, (content, user) in enumerate(zip(contents, users, strict=True)):
            if isinstance(content, ParsedMail) and (ruled := self._rule(content, user, scored.positions.item(row))):
                rule, verdict = ruled
                rules[row], verdicts[row] = RULES.index(rule), VERDICTS.index(verdict)
                best[row] = predictions.labels.index(verdict) if predictions.labels else 0
        return scored._replace(predictions=predictions._replace(verdicts=verdicts, best=best), rules=rules)

    def _rule(self, mail: ParsedMail, user: str | None, position: int) -> tuple[str, str] | None:
        """Return the name of the rule that applies to this mail, and its verdict."""
        listed = {self._list_with(sender) for sender in mail.senders.found[:100]} if self._lists else set()
        if "block" in listed:
            return "block", "spam"
        if "allow" in listed and not mail.may_be_forged:
            return "allow", "ham"
        if not (user and self.is_personal):
            return None
        opinion = self._model.opinions.in_force(hash_sender(mail.source.name), user, position)
        if not opinion or (opinion.teaching.label == "ham" and mail.may_be_forged):
            return None
        return "personal", str(opinion.teaching.label)

    def _list_with(self, address: str) -> str | None:
        """Name the list that has this address. The narrowest entry wins, and between equal ones, "block"."""
        address = address.rstrip(".")
        domain = address.rpartition("@")[2]
        parents = (f"@{domain[at:]}" for at, character in enumerate(domain) if character == ".")
        for entry in (address, f"@{domain}", *parents):
            if found := {listed[entry] for listed in self._lists if entry in listed}:
                return "block" if "block" in found else "allow"
        return None


def is_personal(settings: ModelSettings) -> bool:
    """Say whether these settings let users have their own opinions of senders."""
    return isinstance(settings, MailSettings) and settings.personal


def report_of(content: Content, keeps_text: bool) -> UserReport | None:
    """Return what a user's report of this mail would say, with the user left empty. Other content has none."""
    if not isinstance(content, ParsedMail) or not (source := content.source).name:
        return None
    return UserReport("", hash_sender(source.name), source.name if keeps_text else "", source.is_bulk)
