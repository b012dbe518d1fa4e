"""Writes feed.jsonl: synthetic support tickets, put together at random from the words below."""

import json
import random
from pathlib import Path

SUBJECTS = {
    "billing": "invoice refund charge receipt card payment subscription price discount tax statement fee voucher "
    "overcharge renewal balance deposit instalment currency debit credit coupon bill tariff surcharge",
    "delivery": "parcel courier tracking package shipment depot driver pallet doorstep warehouse van postcode box "
    "customs dispatch locker carrier freight envelope crate route collection signature postage",
    "account": "password login username profile verification email avatar passkey permission authenticator signup "
    "lockout recovery settings nickname membership identity pin access token privacy consent",
    "spam": "casino jackpot lottery prize winner crypto pills bargain inheritance prince fortune miracle bonus "
    "dating followers backlinks investment sweepstake watches giveaway millions loan",
}
FRAMES = [
    "Hello, I have a question about the {} and the {}.",
    "Could someone look at my {}? The {} seems wrong too.",
    "Still no news of the {}. Please check the {} today.",
    "Urgent: {} and {}, reply as soon as you can",
    "I wrote last week about a {}, and now there is the {}.",
]

chance = random.Random(1)
with Path(__file__).with_name("feed.jsonl").open("w") as feed:
    for number in range(1, 301):
        label = chance.choice(list(SUBJECTS))
        text = chance.choice(FRAMES).format(*chance.sample(SUBJECTS[label].split(), 2))
        print(json.dumps({"id": f"ticket-{number}", "text": text, "label": label}), file=feed)
