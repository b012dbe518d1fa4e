"""Create the topics that are missing, and refuse ones that would lose lessons."""

from typing import Any

from kafka.admin import ConfigResource
from kafka.errors import TopicAlreadyExistsError, for_code

from streamnb.engine.errors import Failure
from streamnb.engine.message import LARGEST_MESSAGE
from streamnb.transports.kafka.clients import RECORD_BYTES, Clients

KEPT_FOR_EVER = {"retention.ms": "-1", "retention.bytes": "-1", "cleanup.policy": "delete"}


def prepare_topics(clients: Clients) -> str:
    """Returns the journal topic's id, which tells it from a later topic of the same name."""
    settings = clients.settings
    trimmed = KEPT_FOR_EVER | {"segment.bytes": str(2**27), "max.message.bytes": str(2**21)}
    wanted: dict[str, tuple[int, dict[str, str]]] = {
        settings.input: (settings.partitions, {"max.message.bytes": str(LARGEST_MESSAGE + 2**21)}),
        settings.predictions: (settings.partitions, {}),
        settings.dead_letters: (1, {}),
        settings.journal: (1, trimmed),
        settings.snapshots: (1, trimmed),
    }
    if len(wanted) < 5:
        raise Failure("the five Kafka topics need five different names")
    with clients.explained(), clients.admin() as admin:
        existing = admin.list_topics()
        copies = min(3, len(admin.describe_cluster()["brokers"]))
        missing = {
            name: {"num_partitions": partitions, "replication_factor": copies, "configs": configs}
            for name, (partitions, configs) in wanted.items()
            if name not in existing
        }
        if missing:
            for topic in admin.create_topics(missing, raise_errors=False)["topics"]:
                if topic["error_code"] not in (0, TopicAlreadyExistsError.errno):
                    raise Failure(f"can't create the topic {topic['name']}: {for_code(topic['error_code']).__name__}")
            admin.wait_for_topics(list(missing))
        _check(admin, settings.snapshots)
        return _check(admin, settings.journal)


def _check(admin: Any, name: str) -> str:
    (topic,) = admin.describe_topics([name])
    if len(topic["partitions"]) != 1:
        raise Failure(f"the topic {name} must have one partition, not {len(topic['partitions'])}")
    configs = admin.describe_configs([ConfigResource("topic", name)], config_filter="all")["topic"][name]
    for key, value in KEPT_FOR_EVER.items():
        if configs[key]["value"] != value:
            raise Failure(f"the topic {name} would lose lessons: set {key}={value}, not {configs[key]['value']}")
    if int(configs["max.message.bytes"]["value"]) < RECORD_BYTES + 50_000:
        raise Failure(f"the topic {name} needs max.message.bytes of at least 1000000")
    return str(topic["topic_id"])
