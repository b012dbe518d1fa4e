"""The settings come from a TOML file, which `STREAMNB_*` variables override, and flags override both."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, SecretStr, ValidationError

from streamnb.engine.history.settings import HistorySettings
from streamnb.errors import Failure
from streamnb.features.encoders.files import is_folder
from streamnb.messages.layout import FieldPaths, Layout, OutputSettings
from streamnb.messages.values.declared import DeclaredType
from streamnb.models.registry import DEFAULT_KINDS, Sections, checked_keys
from streamnb.transports.kafka.settings import KafkaSettings
from streamnb.transports.spamd.settings import SpamdSettings


class Config(BaseModel, extra="forbid"):
    """The config holds all the settings of one command or daemon.

    `models` has only the sections and keys that were given, since a stored model without a section stays as it is.
    """

    state: Path = Field(default_factory=lambda: Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state") / "streamnb")
    model: str | None = Field(None, min_length=1)
    listen: str | None = None
    token: SecretStr | None = None
    token_file: Path | None = None
    ledger_entries: int | None = Field(None, ge=100)
    journal_bytes: int = Field(2**31, ge=2**20)
    history: HistorySettings = HistorySettings()
    fields: FieldPaths = FieldPaths()
    output: OutputSettings = OutputSettings()
    columns: dict[str, Annotated[DeclaredType, BeforeValidator(lambda kind: str(kind).lower())]] = Field(
        default_factory=dict
    )
    models: dict[str, dict[str, Any]] = Field(default_factory=dict)
    kafka: KafkaSettings = KafkaSettings()
    spamd: SpamdSettings = SpamdSettings()

    def layout(self, fields: FieldPaths | None = None) -> Layout:
        """Return the layout of the config's own fields, or of a topic's."""
        return Layout(fields or self.fields, self.output, self.columns)

    @property
    def all_models(self) -> dict[str, dict[str, Any]]:
        """The sections of a new state: those that were given, and empty ones for the models that always exist."""
        return {name: dict[str, Any]() for name in DEFAULT_KINDS} | self.models

    @property
    def routed_models(self) -> dict[str, str]:
        """The models that the config sends messages to, by the key that names each."""
        topics = {f"kafka.topics.{name}.model": topic.model for name, topic in self.kafka.topics.items()}
        return {key: name for key, name in ({"model": self.model} | topics).items() if name}

    @property
    def explicit_history(self) -> dict[str, Any]:
        """The keys of `[history]` that were set explicitly, without the defaults."""
        return self.history.model_dump(exclude_unset=True)


def load_config(path: Path | None, flags: dict[str, Any]) -> Config:
    """Merge the file, the environment and the flags, check the result, and read the secrets from their files."""
    try:
        file = tomllib.loads(path.read_text("utf-8-sig")) if path else {}
        layered = _overlay(_overlay(file, _environment()), flags)
        config = Config(**layered)
    except OSError as error:
        raise Failure(f"can't read the config {path}: {error.strerror}") from None
    except ValidationError as error:
        raise Failure(_explain(error)) from None
    except ValueError as error:
        raise Failure(f"can't read the config {path or 'in the environment'}: {error}") from None
    config.state = config.state.expanduser()
    config.models = {name: _explicit(name, config.all_models) for name in config.models}
    config.token = _secret(config.token, config.token_file)
    kafka, registry = config.kafka, config.kafka.registry
    registry = registry.model_copy(update={"password": _secret(registry.password, registry.password_file)})
    config.kafka = kafka.model_copy(
        update={"password": _secret(kafka.password, kafka.password_file), "registry": registry}
    )
    return config


def _environment() -> dict[str, Any]:
    """Return the settings in `STREAMNB_*` variables.

    pydantic-settings is imported only if more than the state and the config are set. That is rare, and the import would
    take a third of a quick command's time.
    """
    if {name for name in os.environ if name.upper().startswith("STREAMNB_")} <= {"STREAMNB_STATE", "STREAMNB_CONFIG"}:
        return {"state": os.environ.get("STREAMNB_STATE") or None}
    from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

    class Variables(BaseSettings, Config, env_prefix="STREAMNB_", env_nested_delimiter="__", env_ignore_empty=True):
        pass

    try:
        return EnvSettingsSource(Variables)()
    except SettingsError as error:
        raise Failure(f'{error}: a list or a table in a STREAMNB_ variable is JSON, such as ["10.0.0.0/8"]') from None


def _overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Merge nested tables. A value in `over` wins, unless it is None."""
    merged = dict(under)
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(merged.setdefault(key, {}), dict):
            merged[key] = _overlay(merged[key], value)
        elif value is not None and not isinstance(value, dict):
            merged[key] = value
    return merged


def _explicit(name: str, sections: Sections) -> dict[str, Any]:
    """Check one model's section, and return the keys that it sets."""
    if not re.fullmatch(r"[\w.-]{1,64}", name):
        raise Failure(f"config: the model name {name!r} must be up to 64 letters, digits, dots, dashes and underscores")
    try:
        keys = checked_keys(name, sections)
    except ValidationError as error:
        raise Failure(_explain(error, "models", name)) from None
    if (encoder := keys.get("encoder")) and is_folder(encoder):  # it is stored, and a later command may run elsewhere
        keys["encoder"] = os.path.abspath(os.path.expanduser(encoder))
    return keys


def _secret(value: SecretStr | None, path: Path | None) -> SecretStr | None:
    if value or not path:
        return value or None
    try:
        text = path.read_text("utf-8-sig").strip()
    except (OSError, ValueError) as error:
        raise Failure(f"can't read the secret in {path}: {getattr(error, 'strerror', 'it is not UTF-8')}") from None
    if not text:
        raise Failure(f"the secret file {path} is empty")
    return SecretStr(text)


def _explain(error: ValidationError, *within: str) -> str:
    """Describe the first fault in one line, which names the key but never quotes its value."""
    faults = error.errors(include_input=False)
    depth = 1 if within else 9 if faults[0]["type"] == "extra_forbidden" else 2
    key = ".".join(map(str, (*within, *faults[0]["loc"][:depth])))
    if faults[0]["type"] == "extra_forbidden":
        return f"config: {key} is not a setting"
    texts = [
        fault["msg"].removeprefix("Value error, ")
        for fault in faults
        if fault["loc"][:depth] == faults[0]["loc"][:depth]
    ]
    return f"config: {key}: {'; or '.join(texts)}"
