"""A group without offsets is new, or has lost them: Kafka drops those of a group that has had no members for a week.

So each commit's offsets also travel with its journal records, and every replica notes them in its state folder.
"""

import logging
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

from kafka import TopicPartition
from kafka.admin import OffsetTimestamp
from kafka.structs import OffsetAndMetadata

from streamnb.transports.kafka.client.topics import TopicInfo, log_ends
from streamnb.transports.kafka.journal.records import OFFSET_NOTE
from streamnb.transports.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

SOONEST_EXPIRY = 60  # seconds. Offsets that are gone sooner were deleted, by someone who wants the input read again

Offsets = dict[TopicPartition, int]


class GroupStart:
    """This gives a group that has no offsets its first ones, before anyone joins, so that no rebalance moves them."""

    def __init__(self, settings: KafkaSettings, topics: dict[str, TopicInfo]) -> None:
        self._settings, self._topics = settings, topics

    def notes(self, committed: Offsets) -> dict[str, Any]:
        """Return the notes that record these offsets."""
        return {self._note_name(partition): (offset, time.time()) for partition, offset in committed.items()}

    def ensure(self, admin: Any, note: Callable[[str], Any]) -> None:
        """Go on from the noted offsets if the group's have expired, or else start as `kafka.start` says."""
        group, start = self._settings.group, self._settings.start
        if admin.list_group_offsets(group)[group]:
            return
        partitions = [TopicPartition(name, n) for name, topic in self._topics.items() for n in range(topic.partitions)]
        noted = {each: found for each in partitions if (found := note(self._note_name(each)))}
        if noted and time.time() - max(at for _, at in noted.values()) > SOONEST_EXPIRY:
            log.warning(
                "the offsets of the group %s have expired or were deleted, so it goes on from those noted here. "
                "To read the input again, reset the offsets",
                group,
            )
            self._commit(admin, {partition: offset for partition, (offset, _) in noted.items()})
            return
        if noted:
            log.warning(
                "the offsets of the group %s were deleted or have expired, so it starts again: %s", group, start
            )
        else:
            log.info(
                "the group %s has no offsets, being new or expired, and starts as kafka.start says: %s", group, start
            )
        if start != "beginning":
            self._commit(admin, self._first_offsets(admin, partitions))

    def _first_offsets(self, admin: Any, partitions: list[TopicPartition]) -> Offsets:
        offsets = log_ends(admin, partitions)
        if isinstance(start := self._settings.start, datetime):
            moment = OffsetTimestamp(max(int(start.timestamp() * 1000), 0))
            found = admin.list_partition_offsets(dict.fromkeys(partitions, moment))
            offsets |= {partition: first.offset for partition, first in found.items() if first.offset >= 0}
        return offsets

    def _commit(self, admin: Any, offsets: Offsets) -> None:
        group, topics = self._settings.group, self._topics
        noted = {
            each: OffsetAndMetadata(offset, topics[each.topic].offset_note, -1) for each, offset in offsets.items()
        }
        for error in admin.alter_group_offsets(group, noted).values():
            if error.errno:
                raise error(f"can't set where the group {group} starts")

    def _note_name(self, partition: TopicPartition) -> str:
        topic_id = self._topics[partition.topic].id
        return f"{OFFSET_NOTE}{self._settings.group} {partition.topic} {partition.partition} {topic_id}"
