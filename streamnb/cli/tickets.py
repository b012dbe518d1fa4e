"""A synthetic feed of a shop's support tickets. `python -m streamnb.cli.tickets` prints it.

A third of them have a label. Half way, tickets about gift cards begin, and nobody labels those.
"""

import json
import random
from collections.abc import Iterator
from typing import NamedTuple

TICKETS = 3000
LABELLED, NEW_SHARE = 1 / 3, 0.2
VAGUE, STRAY, MISTYPED = 0.3, 0.08, 0.04  # the shares of words that fit any subject, are of another, or lack a letter


class Subject(NamedTuple):
    things: str
    troubles: str


SUBJECTS = {
    "billing": Subject(
        "invoice payment charge bill receipt fee subscription price total tax statement instalment renewal deposit",
        "doubled overcharged unpaid declined excessive overdue duplicated miscalculated debited inflated disputed",
    ),
    "delivery": Subject(
        "parcel package courier shipment delivery tracking driver box pallet dispatch van postman depot crate",
        "late lost delayed stuck misrouted stolen undelivered soaked postponed overdue stranded diverted",
    ),
    "account": Subject(
        "password login account username profile email passkey authenticator session nickname pin avatar identity",
        "locked hacked forgotten suspended blocked unverified disabled reset deleted compromised banned",
    ),
    "returns": Subject(
        "jacket kettle lamp blender sweater chair mirror toaster vase backpack mug blanket teapot shelf",
        "torn cracked scratched dented stained faulty chipped faded shrunk wobbly bent undersized",
    ),
}
NEW_SUBJECT = Subject(
    "giftcard voucher coupon code balance credit gift certificate token promo discount",
    "expired invalid unredeemable empty void spent rejected unrecognised inactive worthless",
)
ANY_SUBJECT = Subject(
    "order purchase request item thing ticket case", "wrong missing odd broken unclear useless strange"
)
_GREETINGS = ("", "", "hello, ", "hi, ", "help, ", "sorry, ", "urgent: ")
_CLOSINGS = (".", ".", "!", ". Thanks.", ". Why?", ". Help!", ". Regards.")
_ARTICLES, _VERBS = ("my", "the", "our", "this"), ("is", "was", "seems", "looks", "got")
_JOINTS, _TIMES = (" and ", ", and ", ", but ", ", plus "), ("", "", "", " again", " today", " now", " yesterday")


def tickets() -> Iterator[dict[str, str]]:
    chance = random.Random(0)
    for number in range(1, TICKETS + 1):
        label = _pick(chance, tuple(SUBJECTS))
        is_new = number > TICKETS // 2 and chance.random() < NEW_SHARE
        ticket = {"id": f"t{number}", "text": _text(chance, NEW_SUBJECT if is_new else SUBJECTS[label])}
        yield ticket | {"label": label} if not is_new and chance.random() < LABELLED else ticket


def _text(chance: random.Random, subject: Subject) -> str:
    text = _pick(chance, _GREETINGS) + _clause(chance, subject)
    for _ in range(int(3 * chance.random())):
        text += _pick(chance, _JOINTS) + _clause(chance, subject)
    return text[0].upper() + text[1:] + _pick(chance, _CLOSINGS)


def _clause(chance: random.Random, subject: Subject) -> str:
    thing, trouble = _word(chance, _meant(chance, subject).things), _word(chance, _meant(chance, subject).troubles)
    return f"{_pick(chance, _ARTICLES)} {thing} {_pick(chance, _VERBS)} {trouble}{_pick(chance, _TIMES)}"


def _meant(chance: random.Random, subject: Subject) -> Subject:
    lot = chance.random()
    return SUBJECTS[_pick(chance, tuple(SUBJECTS))] if lot < STRAY else ANY_SUBJECT if lot < STRAY + VAGUE else subject


def _word(chance: random.Random, words: str) -> str:
    word = _pick(chance, tuple(words.split()))
    gap = 1 + int((len(word) - 1) * chance.random())
    return word[:gap] + word[gap + 1 :] if chance.random() < MISTYPED else word


def _pick(chance: random.Random, choices: tuple[str, ...]) -> str:
    """Python promises the stream of `random` across versions, but not that of `choice`."""
    return choices[int(len(choices) * chance.random())]


if __name__ == "__main__":
    print(*map(json.dumps, tickets()), sep="\n")
