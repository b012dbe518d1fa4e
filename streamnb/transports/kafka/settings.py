"""The `[kafka]` section."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, SecretStr

from streamnb.sections import Section

Topic = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]


class KafkaSettings(Section):
    brokers: str | None = None
    group: str = "streamnb"
    input: Topic = "streamnb.input"
    predictions: Topic = "streamnb.predictions"
    dead_letters: Topic = "streamnb.dead-letters"
    journal: Topic = "streamnb.journal"
    snapshots: Topic = "streamnb.snapshots"
    partitions: int = Field(6, ge=1)
    format: Literal["json", "text", "email"] = "json"
    session_timeout: float = Field(10, ge=1)
    snapshot_entries: int = Field(50_000, ge=10)
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    username: str | None = None
    password: SecretStr | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
