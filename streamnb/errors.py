"""Things go wrong in two ways: one message is refused, or the work can't go on."""


class Refusal(Exception):
    """A refusal turns down one message or request. Its `cause` is one of `CAUSES`, and its text says what to change."""

    def __init__(self, cause: str, text: str) -> None:
        super().__init__(text)
        self.cause = cause


CAUSES = ("malformed", "invalid", "too_large", "tombstone", "unknown_model", "unknown_id", "label", "unavailable")


class Failure(Exception):
    """A failure means that the work can't go on. Its text is one line for the operator."""


class StorageFailure(Failure):
    """The state's folder or its topics can't be used as they are."""


class MissingFeatures(Failure):
    """The journal lacks the features of an entry that is needed again."""


class Skipped(Refusal):
    """A record is skipped when it is rightly no message, such as a row's deletion. It is counted, and is no fault."""

    def __init__(self, text: str) -> None:
        super().__init__("skipped", text)
