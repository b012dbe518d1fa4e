"""The two ways in which things go wrong: one message is refused, or the work can't go on."""


class Refusal(Exception):
    """`cause` is one of `CAUSES`, and the text says what to change."""

    def __init__(self, cause: str, text: str) -> None:
        super().__init__(text)
        self.cause = cause


CAUSES = ("malformed", "invalid", "too_large", "tombstone", "unknown_model", "unknown_id", "label", "unavailable")


class Failure(Exception):
    """Its text is one line for the operator."""


class StorageFailure(Failure):
    pass


class MissingFeatures(Failure):
    pass


class Skipped(Refusal):
    """A record that is rightly no message, such as a row's deletion. It is counted, and is no fault."""

    def __init__(self, text: str) -> None:
        super().__init__("skipped", text)
