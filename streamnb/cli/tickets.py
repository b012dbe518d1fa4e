"""This module makes up a feed of a shop's support tickets, and `python -m streamnb.cli.tickets` prints it.

A third of them have a label. Half way, tickets about gift cards begin, and nobody labels those.
"""

import json
import random
from collections.abc import Iterator
from typing import NamedTuple

TICKETS = 3000
LABELLED, NEW_SHARE = 1 / 3, 0.2
VAGUE, STRAY, MISTYPED = 0.3, 0.08, 0.04  # the shares of words that fit any subject, are of another, or lack a letter


class TicketSubject(NamedTuple):
    """A subject has its own words for things and for what is wrong with them, each with spaces between."""

    things: str
    troubles: str


SUBJECTS = {
    "billing": TicketSubject(
        "invoice payment charge bill receipt fee subscription price total tax statement instalment renewal deposit",
        "doubled overcharged unpaid declined excessive overdue duplicated miscalculated debited inflated disputed",
    ),
    "delivery": TicketSubject(
        "parcel package courier shipment delivery tracking driver box pallet dispatch van postman depot crate",
        "late lost delayed stuck misrouted stolen undelivered soaked postponed overdue stranded diverted",
    ),
    "account": TicketSubject(
        "password login account username profile email passkey authenticator session nickname pin avatar identity",
        "locked hacked forgotten suspended blocked unverified disabled reset deleted compromised banned",
    ),
    "returns": TicketSubject(
        "jacket kettle lamp blender sweater chair mirror toaster vase backpack mug blanket teapot shelf",
        "torn cracked scratched dented stained faulty chipped faded shrunk wobbly bent undersized",
    ),
}
NEW_SUBJECT = TicketSubject(
    "giftcard voucher coupon code balance credit gift certificate token promo discount",
    "expired invalid unredeemable empty void spent rejected unrecognised inactive worthless",
)
ANY_SUBJECT = TicketSubject(
    "order purchase request item thing ticket case", "wrong missing odd broken unclear useless strange"
)
_GREETINGS = ("", "", "hello, ", "hi, ", "help, ", "sorry, ", "urgent: ")
_CLOSINGS = (".", ".", "!", ". Thanks.", ". Why?", ". Help!", ". Regards.")
_ARTICLES, _VERBS = ("my", "the", "our", "this"), ("is", "was", "seems", "looks", "got")
_JOINTS, _TIMES = (" and ", ", and ", ", but ", ", plus "), ("", "", "", " again", " today", " now", " yesterday")


def tickets() -> Iterator[dict[str, str]]:
    """Yield the tickets, which are the same at every call."""
    rng = random.Random(0)
    for number in range(1, TICKETS + 1):
        label = _pick(rng, tuple(SUBJECTS))
        is_new = number > TICKETS // 2 and rng.random() < NEW_SHARE
        ticket = {"id": f"t{number}", "text": _text(rng, NEW_SUBJECT if is_new else SUBJECTS[label])}
        yield ticket | {"label": label} if not is_new and rng.random() < LABELLED else ticket


def _text(rng: random.Random, subject: TicketSubject) -> str:
    text = _pick(rng, _GREETINGS) + _clause(rng, subject)
    for _ in range(int(3 * rng.random())):
        text += _pick(rng, _JOINTS) + _clause(rng, subject)
    return text[0].upper() + text[1:] + _pick(rng, _CLOSINGS)


def _clause(rng: random.Random, subject: TicketSubject) -> str:
    thing, trouble = (
        _word(rng, _subject_of_word(rng, subject).things),
        _word(rng, _subject_of_word(rng, subject).troubles),
    )
    return f"{_pick(rng, _ARTICLES)} {thing} {_pick(rng, _VERBS)} {trouble}{_pick(rng, _TIMES)}"


def _subject_of_word(rng: random.Random, subject: TicketSubject) -> TicketSubject:
    """Choose the subject that the next word comes from: mostly the ticket's own, but at times a vague or stray one."""
    draw = rng.random()
    return SUBJECTS[_pick(rng, tuple(SUBJECTS))] if draw < STRAY else ANY_SUBJECT if draw < STRAY + VAGUE else subject


def _word(rng: random.Random, words: str) -> str:
    word = _pick(rng, tuple(words.split()))
    gap = 1 + int((len(word) - 1) * rng.random())
    return word[:gap] + word[gap + 1 :] if rng.random() < MISTYPED else word


def _pick(rng: random.Random, choices: tuple[str, ...]) -> str:
    """Choose one at random. Python promises the same stream from `random` in every version, but not from `choice`."""
    return choices[int(len(choices) * rng.random())]


if __name__ == "__main__":
    print(*map(json.dumps, tickets()), sep="\n")
