"""Clean labelled texts, dressed as a help desk stores them. The tests and the benchmarks share these."""

import csv
import html
import random
import textwrap
from datetime import datetime, timedelta

FIRST_NAMES = ["Ana", "Ben", "Chloé", "Dev", "Emre", "Fay", "Gus", "Hana", "Ivo", "Jo"]
LAST_NAMES = ["Abara", "Berg", "Costa", "Dunn", "Eze", "Fox", "Gill", "Horn", "Ito", "Jung"]
JOBS = ["Card Services", "Accounts Payable", "Head of Transfers", "Cash Office", "Travel and Exchange", "Purchasing"]
NOTICE = (
    "This e-mail and any attachments are confidential. If you received it in error, please tell the sender, and "
    "delete it. We never ask for your PIN, and accept no payment instructions by e-mail."
)
OUTLOOK = """<html xmlns:o="urn:schemas-microsoft-com:office:office"><head>
<meta http-equiv="Content-Type" content="text/html; charset=utf-8"><style><!--
p.MsoNormal, li.MsoNormal {{margin:0cm; font-size:11.0pt; font-family:"Calibri",sans-serif;}}
@page WordSection1 {{size:612.0pt 792.0pt;}}
--></style><!--[if gte mso 9]><xml><o:shapedefaults v:ext="edit" spidmax="1026" /></xml><![endif]--></head>
<body lang="EN-GB" link="#0563C1"><div class="WordSection1">
<p class="MsoNormal"><span style="color:#1F497D">{}<o:p></o:p>
</span></p><p class="MsoNormal"><o:p>&nbsp;</o:p></p></div></body></html>"""


def a_name(chance):
    return f"{chance.choice(FIRST_NAMES)} {chance.choice(LAST_NAMES)}"


def a_time(chance):
    return datetime(2026, 1, 1) + timedelta(minutes=chance.randrange(365 * 24 * 60))


def as_outlook_html(row, others, chance):
    return row | {
        "text": OUTLOOK.format("\n".join(textwrap.wrap(html.escape(row["text"]), 60, break_on_hyphens=False)))
    }


def with_quoted_mail(row, others, chance):
    """Three other people's questions follow it, in the manner of Gmail or of Outlook."""
    text, is_marked = "", chance.random() < 0.5
    for other in chance.sample(others, 3):
        who, when, body = f"{a_name(chance)} <help@bank.example>", a_time(chance), other["text"] + text
        if is_marked:
            text = f"\n\nOn {when:%a, %d %b %Y at %H:%M}, {who} wrote:\n" + textwrap.indent(body, "> ", lambda _: True)
        else:
            text = f"\n\nFrom: {who}\nSent: {when:%d %B %Y %H:%M}\nTo: Support\nSubject: RE: Your question\n\n{body}"
    return row | {"text": row["text"] + text}


def with_signature(row, others, chance):
    start = chance.choice(["-- \n", "Kind regards,\n", "Thanks\n\n", ""])
    card = f"{a_name(chance)}\n{chance.choice(JOBS)} | Example Ltd\nTel: +44 20 7946 0{chance.randrange(1000):03}"
    return row | {"text": f"{row['text']}\n\n{start}{card}\n\n{chance.choice([NOTICE, 'Sent from my iPhone'])}"}


def useless_attributes(chance):
    return {
        "channel": chance.choice(["mail", "chat", "phone", "web"]),
        "country": chance.choice(["DE", "FR", "GB", "NZ", "US", "BR", "IN", "JP"]),
        "agent": a_name(chance),
        "age": chance.randrange(18, 90),
        "balance": round(chance.lognormvariate(5, 1.5), 2),
    }


def with_useless_attributes(row, others, chance):
    return row | {"features": row.get("features", {}) | useless_attributes(chance)}


DRESSES = {
    "Outlook's HTML": as_outlook_html,
    "three quoted messages": with_quoted_mail,
    "signatures": with_signature,
    "five useless attributes": with_useless_attributes,
}


def dressed(rows, dress):
    chance = random.Random(len(rows))
    return [dress(row, rows, chance) for row in rows]


def write_export(path, rows):
    """Write a help desk's CSV, in which the subject is the start of the question."""
    chance = random.Random(len(rows))
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow(["ID", "Subject", "Description", "Priority", "Requester", "Created", "Label"])
        for row in rows:
            subject = chance.choice([" ".join(row["text"].split()[:4]), "Question", "Please help"])
            label = chance.choice([row["label"], row["label"].capitalize()])
            rest = chance.choice(["Low", "Normal", "High"]), a_name(chance), f"{a_time(chance):%d/%m/%Y %H:%M}", label
            writer.writerow([row["id"], subject, row["text"], *rest])
    return path


def with_gold_customers(sms):
    """Ham from a gold customer is a third class, so the label depends on both the text and an attribute."""
    chance = random.Random(0)
    tiers = [chance.choice(["gold", "silver", "bronze"]) for _ in sms]
    return [
        row | {"features": {"tier": tier}, "label": "gold" if (tier, row["label"]) == ("gold", "ham") else row["label"]}
        for row, tier in zip(sms, tiers, strict=True)
    ]
