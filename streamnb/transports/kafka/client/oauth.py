"""SASL's OAUTHBEARER mechanism gets its tokens from here."""

import threading
import time
from urllib.parse import quote_plus

from kafka.errors import KafkaError
from kafka.net.sasl.oauth import AbstractTokenProvider

from streamnb.errors import Failure
from streamnb.transports.kafka.client.web import NoAnswer, fetch_json
from streamnb.transports.kafka.settings import KafkaSettings


class OAuthTokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """The provider fetches a token with OAuth's client credentials, or reads one from a file.

    A fetched token is renewed after 70% of its lifetime. A file is read each time, since something else keeps it fresh.
    The clients call this from their own threads.
    """

    def __init__(self, settings: KafkaSettings) -> None:
        if not (settings.username and settings.password if settings.token_url else settings.password_file):
            raise Failure(
                "OAUTHBEARER needs kafka.token_url with a username and a password, or a token in kafka.password_file"
            )
        self._settings, self._lock = settings, threading.Lock()
        self._token, self._renew_at = "", 0.0
        try:
            self.token()
        except KafkaError as error:
            raise Failure(str(error.args[0])) from None

    def token(self) -> str:
        with self._lock:
            if time.monotonic() >= self._renew_at:
                self._token, seconds = self._fetch() if self._settings.token_url else (self._read(), 0.0)
                self._renew_at = time.monotonic() + 0.7 * seconds
            return self._token

    def _read(self) -> str:
        assert self._settings.password_file
        try:
            return self._settings.password_file.read_text("utf-8-sig").strip()
        except (OSError, ValueError):
            raise KafkaError(f"can't read the token in {self._settings.password_file}") from None

    def _fetch(self) -> tuple[str, float]:
        """Ask the token endpoint, and return the token with the seconds for which it is valid."""
        settings = self._settings
        assert settings.token_url and settings.username and settings.password
        form = {"grant_type": "client_credentials"} | ({"scope": settings.scope} if settings.scope else {})
        login = quote_plus(settings.username), quote_plus(settings.password.get_secret_value())
        try:
            status, reply = fetch_json(settings.token_url, login, None, form)
        except NoAnswer as error:
            raise KafkaError(f"can't get a token from {settings.token_url}: {error}") from None
        if not isinstance(reply.get("access_token"), str):
            raise KafkaError(f"{settings.token_url} gave no token: status {status} {str(reply.get('error', ''))[:80]}")
        lasts = str(reply.get("expires_in"))
        return reply["access_token"], float(lasts) if lasts.isdecimal() else 60.0
