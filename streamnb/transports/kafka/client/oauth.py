"""SASL's OAUTHBEARER mechanism gets its tokens from here."""

import base64
import json
import logging
import math
import ssl
import threading
import time
from contextlib import suppress
from typing import Any
from urllib.parse import quote_plus

from kafka.errors import KafkaError
from kafka.net.sasl.oauth import AbstractTokenProvider

from streamnb.errors import Failure
from streamnb.transports.kafka.client.web import NoAnswer, fetch_json
from streamnb.transports.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

RETRY_SECONDS, UNSTATED_SECONDS = 5, 60.0


class OAuthTokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """The provider fetches a token with OAuth's client credentials, or reads one from a file.

    A fetched token is renewed after 70% of its lifetime. If that fails it serves until it expires, and the renewal is
    tried again. A file is read each time, since something else keeps it fresh. The clients call this from their own
    threads.
    """

    def __init__(self, settings: KafkaSettings) -> None:
        if not (settings.username and settings.password if settings.token_url else settings.password_file):
            raise Failure(
                "OAUTHBEARER needs kafka.token_url with a username and a password, or a token in kafka.password_file"
            )
        self._settings, self._lock = settings, threading.Lock()
        self._token, self._renew_at, self._expires_at = "", 0.0, 0.0
        try:
            self._tls = ssl.create_default_context()
            if settings.ca_file:
                self._tls.load_verify_locations(settings.ca_file)
        except OSError as error:
            raise Failure(f"can't read kafka.ca_file: {error.strerror or error}") from None
        try:
            self.token()
        except KafkaError as error:
            raise Failure(str(error.args[0])) from None

    def token(self) -> str:
        with self._lock:
            if not self._settings.token_url:
                return self._read()
            if (now := time.time()) >= self._renew_at:  # the monotonic clock would stop while the machine sleeps
                self._renew(now)
            return self._token

    def extensions(self) -> dict[str, str]:
        return self._settings.sasl_extensions

    def _renew(self, now: float) -> None:
        try:
            self._token, seconds = self._fetch()
        except KafkaError as error:
            if now >= self._expires_at:
                raise
            log.warning("the token is used until it expires, since it couldn't be renewed: %s", error.args[0])
            self._renew_at = min(now + RETRY_SECONDS, self._expires_at)
        else:
            self._renew_at, self._expires_at = now + 0.7 * seconds, now + seconds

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
            status, reply = fetch_json(settings.token_url, login, self._tls, form)
        except NoAnswer as error:
            raise KafkaError(f"can't get a token from {settings.token_url}: {error}") from None
        if not isinstance(reply.get("access_token"), str):
            raise KafkaError(f"{settings.token_url} gave no token: status {status} {str(reply.get('error', ''))[:80]}")
        return reply["access_token"], _lifetime(reply)


def _lifetime(reply: dict[str, Any]) -> float:
    """Return the seconds that a token has left, by the reply and by the token's own claim, which the broker goes by."""
    stated = []
    with suppress(KeyError, TypeError, ValueError):
        stated.append(float(reply["expires_in"]))
    with suppress(LookupError, TypeError, ValueError):
        claims = json.loads(base64.urlsafe_b64decode(reply["access_token"].split(".")[1] + "=="))
        stated.append(float(claims["exp"]) - time.time())
    return min((seconds for seconds in stated if 0 < seconds < math.inf), default=UNSTATED_SECONDS)
