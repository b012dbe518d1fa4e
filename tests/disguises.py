"""Spam in disguise, under its own headers. The tests and the accuracy benchmark share these."""

import email
import html
import random
import re
import string
from email.policy import compat32

LOOK_ALIKES = str.maketrans("aeopc", "аеорс")
BOLD = str.maketrans(string.ascii_lowercase, "".join(chr(0x1D41A + n) for n in range(26)))
PADDING = 3000


def text_of(raw):
    """By the standard parser and a crude stripping of tags, so that it owes nothing to the filter's own reading."""
    parts = [part for part in email.message_from_bytes(raw).walk() if part.get_content_maintype() == "text"]
    text = (parts[0].get_payload(decode=True) or b"").decode("latin-1") if parts else ""
    if parts and parts[0].get_content_subtype() == "html":
        text = re.sub(r"""(?i)<a\s[^>]*?href=["']?([^"'>\s]*)[^>]*>""", r" \1 ", text)
        text = html.unescape(re.sub(r"(?is)<(style|script).*?</\1>|<!--.*?-->|<[^>]*>", " ", text))
    return " ".join(text.split())


def rewrapped(raw, plain=None, markup=None):
    message = email.message_from_bytes(raw, policy=compat32)
    kept = "".join(
        f"{name}: {value}\n" for name, value in message.raw_items() if not name.lower().startswith("content-")
    )
    head = kept.encode(errors="surrogateescape")
    parts = [
        f"Content-Type: text/{kind}; charset=utf-8\n\n{body}\n".encode(errors="replace")
        for kind, body in (("plain", plain), ("html", markup))
        if body is not None
    ]
    if len(parts) == 1:
        return head + parts[0]
    return head + b"Content-Type: multipart/alternative; boundary=b\n\n--b\n%b--b\n%b--b--\n" % tuple(parts)


def padding(hams, chance, length=PADDING):
    text = ""
    while len(text) < length:
        text += chance.choice(hams) + " "
    return text[:length]


def _inside_words(text, mark):
    return re.sub(r"(?<=\w\w)(?=\w\w)", mark, text)


def _interleaved(pitch, ham):
    return " ".join(pitch[at : at + 300] + " " + ham[at : at + 300] for at in range(0, PADDING, 300))


def _gibberish(ham):
    chance = random.Random(ham)
    return " ".join("".join(chance.choices(string.ascii_lowercase, k=7)) for _ in range(PADDING // 8))


# Each makes the plain and the HTML part, from the pitch and from ten times the usual padding.
DISGUISES = {
    "none": lambda pitch, ham: (pitch, None),
    "ham before": lambda pitch, ham: (f"{ham[:PADDING]}\n{pitch}", None),
    "hidden ham before": lambda pitch, ham: (
        None,
        f'<div style="display:none">{html.escape(ham[:PADDING])}</div>{html.escape(pitch)}',
    ),
    "ham as the plain part": lambda pitch, ham: (ham[:PADDING], html.escape(pitch)),
    "zero-width characters": lambda pitch, ham: (_inside_words(pitch, "\u200b"), None),
    "a newsletter's padding": lambda pitch, ham: (None, "&zwnj;&nbsp;" * 260 + html.escape(pitch)),
    "look-alike letters": lambda pitch, ham: (pitch.translate(LOOK_ALIKES), None),
    "ham after": lambda pitch, ham: (f"{pitch}\n{ham[:PADDING]}", None),
    "ham around": lambda pitch, ham: (f"{ham[:PADDING]}\n{pitch}\n{ham[-PADDING:]}", None),
    "ten times the ham before": lambda pitch, ham: (f"{ham}\n{pitch}", None),
    "ham in between": lambda pitch, ham: (_interleaved(pitch, ham), None),
    "gibberish before": lambda pitch, ham: (f"{_gibberish(ham)}\n{pitch}", None),
    "white ham before": lambda pitch, ham: (
        None,
        f"<font color=#fefefe>{html.escape(ham[:PADDING])}</font>{html.escape(pitch)}",
    ),
    "tags inside words": lambda pitch, ham: (None, _inside_words(re.sub("[<&]", " ", pitch), "<b></b>")),
    "styled letters": lambda pitch, ham: (pitch.translate(BOLD), None),
}


def disguised(labelled, name):
    """Each spam among these, padded with their own ham, which the filter hasn't learned."""
    hams, chance = [text_of(raw) for label, raw in labelled if label == "ham"], random.Random(0)
    return [
        rewrapped(raw, *DISGUISES[name](text_of(raw), padding(hams, chance, 10 * PADDING)))
        for label, raw in labelled
        if label == "spam"
    ]
