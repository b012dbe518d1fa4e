"""Spam filters put tags such as `[SPAM]` before a subject. A tag is another filter's verdict, so it is no evidence."""

import re

_TAGS = re.compile(
    r"^\s*(?:(?:[*\[{(]{1,8} ?(?:possible )?(?:spam|junk)\b[ ?:=\d./()]{0,16}[*\]})]{1,8}|spam:)\s*)+", re.I
)


def without_spam_tags(subject: str) -> str:
    return _TAGS.sub("", subject)
