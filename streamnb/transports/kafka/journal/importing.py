"""An export can seed new journal and snapshot topics."""

from contextlib import closing

from kafka import TopicPartition

from streamnb.engine.replication.marks import Mark
from streamnb.engine.replication.replica_state import SharedSnapshot
from streamnb.engine.storage.backups import Backup
from streamnb.errors import Failure
from streamnb.transports.kafka.client.clients import TIMEOUT_MS, Clients
from streamnb.transports.kafka.client.topics import prepare_topics
from streamnb.transports.kafka.journal import snapshots
from streamnb.transports.kafka.journal.records import journal_records
from streamnb.transports.kafka.settings import KafkaSettings


def import_to_kafka(backup: Backup, settings: KafkaSettings) -> None:
    clients, journal = Clients(settings), TopicPartition(settings.journal, 0)
    prepare_topics(clients)
    with clients.explained(), closing(clients.producer()) as producer:
        with clients.consumer() as consumer:
            if any(consumer.end_offsets([journal, TopicPartition(settings.snapshots, 0)], TIMEOUT_MS).values()):
                raise Failure(f"{journal.topic} is already in use: import needs new journal and snapshot topics")
        # A journal that is trimmed is never folded from its start, so replicas wait for the snapshot.
        producer.send(journal.topic, b"", partition=0).get()
        with clients.admin() as admin:
            admin.delete_records({journal: 1})
        offset, size = 1, 0
        for record in journal_records(backup.features()):
            offset, size = producer.send(journal.topic, record, partition=0).get().offset + 1, size + len(record)
        snapshots.publish(
            clients, SharedSnapshot(backup.position, offset, [Mark(backup.position, 1, size)], backup.snapshot)
        )
