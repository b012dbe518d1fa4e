"""A rule may give a mail's verdict in place of the score: first the site's lists, and then what its user has done."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.shadows import by_section
from streamnb.engine.mail.senders import SenderChecks
from streamnb.journal.entries import UserReport
from streamnb.journal.hashes import hash_alias, hash_name, hash_sender, hash_user
from streamnb.journal.opinions import Opinion
from streamnb.messages.contents import Content
from streamnb.messages.predictions import VERDICTS
from streamnb.messages.scored import RULES, ScoredMessages
from streamnb.models.mail_settings import MailSettings
from streamnb.reading.mail.authentication import domain_of
from streamnb.reading.mail.parsed import ParsedMail


class EarlierMail(NamedTuple):
    """This is what the history has of a mail's sender. `rule` gave its verdict then, and may be empty."""

    addresses: Sequence[str]  # which are unknown if no text is kept
    report: UserReport | None
    rule: str


class MailRules:
    """The rules go with a model's name. After a promotion, that name's section counts beside the model's own."""

    def __init__(self, fold: Fold, model: NamedModel) -> None:
        both = by_section(fold.models)[model.name].settings, model.settings
        sections = [settings for settings in both if isinstance(settings, MailSettings)]
        self.is_personal = bool(sections) and all(section.personal for section in sections)
        self._senders, self._model = SenderChecks(sections), model

    @property
    def has_any(self) -> bool:
        return bool(self._senders.has_lists or self._model.users.opinions.all or self._model.users.sent)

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

    def unauthenticated(self, contents: Sequence[Content]) -> list[bool]:
        """Say which mails match the allow list, but aren't let through by it. The result is empty if none does."""
        senders = self._senders
        if not senders.has_lists:
            return []
        found = [
            isinstance(each, ParsedMail) and senders.list_with(each) == "allow" and not senders.is_believed(each)
            for each in contents
        ]
        return found if any(found) else []

    def report_of(self, content: Content, keeps_text: bool) -> UserReport | None:
        """Return what a user's report of this mail would say, with the user left empty. Other content has none."""
        if not isinstance(content, ParsedMail):
            return None
        name, is_bulk = content.source
        voucher = self._senders.voucher(content)
        seems_forged = self._senders.seems_forged(content, voucher)
        return UserReport(
            "", hash_sender(name), name[:255] if keeps_text else "", is_bulk, voucher, seems_forged=seems_forged
        )

    def for_next_mail(self, earlier: EarlierMail, user: str | None) -> tuple[str, str] | None:
        """Return the rule and the verdict that another mail like this one would get now, as `_rule` would."""
        report, listed = earlier.report, self._senders.list_with_any(earlier.addresses)
        if listed == "block" or (earlier.rule == "block" and not earlier.addresses):
            return "block", "spam"
        if listed == "allow" or (earlier.rule == "allow" and not earlier.addresses):
            is_vouched_for = report and report.voucher == hash_name(domain_of("".join(earlier.addresses[:1])))
            is_believed = (is_vouched_for or not self._senders.needs_authentication) and not (
                report and report.seems_forged
            )
            if earlier.rule == "allow" or is_believed:
                return "allow", "ham"
        if not (report and (held := self.opinion_of(report, user))):
            return None
        is_doubted = report.seems_forged or len(earlier.addresses) > 1 or (held.report.voucher and not report.voucher)
        return None if held.teaching.label == "ham" and is_doubted else ("personal", str(held.teaching.label))

    def opinion_of(self, report: UserReport | None, user: str | None) -> Opinion | None:
        """Return the opinion that this user now has of a report's source."""
        return (
            self._model.users.opinions.in_force(report.source, user) if self.is_personal and user and report else None
        )

    def _rule(self, mail: ParsedMail, user: str | None, position: int) -> tuple[str, str] | None:
        """Return the name of the rule that applies to this mail, and its verdict.

        A reply gets through unless its user has called its sender spam since writing the mail that it answers.
        """
        if (listed := self._senders.list_with(mail)) == "block":
            return "block", "spam"
        if listed == "allow" and self._senders.is_believed(mail):
            return "allow", "ham"
        if not user:
            return None
        sent, opinion = self._model.users.sent, self._opinion(mail, user, position)
        written = sent.latest(hash_user(user), map(hash_alias, mail.references)) if sent else None
        if written is not None and not (opinion and opinion.teaching.label == "spam" and opinion.position > written):
            return "reply", "ham"
        return ("personal", str(opinion.teaching.label)) if opinion else None

    def _opinion(self, mail: ParsedMail, user: str, position: int) -> Opinion | None:
        if not (self.is_personal and (source := hash_sender(mail.source.name))):
            return None
        opinion = self._model.users.opinions.in_force(source, user, position)
        if (
            opinion
            and opinion.teaching.label == "ham"
            and not self._senders.is_vouched_for(mail, opinion.report.voucher)
        ):
            return None
        return opinion
