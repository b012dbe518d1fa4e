"""The config's `[kafka]` section and its subsections are declared here."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, SecretStr, model_validator

from streamnb.messages.layout import FieldPaths
from streamnb.sections import Section

TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
ExtensionName = Annotated[str, Field(pattern=r"^[A-Za-z]+$")]  # this and the next are as RFC 7628 allows
ExtensionValue = Annotated[str, Field(pattern=r"^[ -~]+$")]


ValueFormat = Literal["json", "text", "email", "avro", "registry-json"]


class TopicSettings(Section):
    """A `[kafka.topics.NAME]` section gives one input topic its own fields, format or model."""

    fields: FieldPaths | None = None
    format: ValueFormat | None = None
    model: str | None = Field(None, min_length=1)


class RegistrySettings(Section):
    """The `[kafka.registry]` section says where the schema registry is, and how to log in to it."""

    url: str | None = Field(None, pattern=r"^https?://[^@\s]+$")
    username: str | None = None
    password: SecretStr | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None


class KafkaSettings(Section):
    """The `[kafka]` section names the brokers, the consumer group and the topics, and says how to connect."""

    brokers: str | None = None
    group: str = "streamnb"
    input: TopicName | Annotated[list[TopicName], Field(min_length=1)] = "streamnb.input"
    topics: dict[str, TopicSettings] = Field(default_factory=dict)
    start: Literal["beginning", "end"] | AwareDatetime = "beginning"
    label_wait: float = Field(3600, ge=0)
    registry: RegistrySettings = RegistrySettings()
    predictions: TopicName = "streamnb.predictions"
    dead_letters: TopicName = "streamnb.dead-letters"
    journal: TopicName = "streamnb.journal"
    snapshots: TopicName = "streamnb.snapshots"
    partitions: int = Field(6, ge=1)
    format: ValueFormat = "json"
    session_timeout: float = Field(10, ge=1)
    snapshot_entries: int = Field(50_000, ge=10)
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = "SCRAM-SHA-512"
    username: str | None = None
    password: SecretStr | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    token_url: str | None = Field(None, pattern=r"^https?://[^@\s]+$")
    scope: str | None = None
    sasl_extensions: dict[ExtensionName, ExtensionValue] = Field(default_factory=dict)

    @property
    def inputs(self) -> list[str]:
        """The names of the input topics, each once."""
        return [self.input] if isinstance(self.input, str) else list(dict.fromkeys(self.input))

    def format_of(self, topic: str) -> str:
        return self.topics.get(topic, TopicSettings()).format or self.format

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if others := self.topics.keys() - self.inputs:
            raise ValueError(f"kafka.topics has {min(others)}, which is not in kafka.input")
        if "avro" in map(self.format_of, self.inputs) and not self.registry.url:
            raise ValueError("the format avro needs kafka.registry.url")
        return self
