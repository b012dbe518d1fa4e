"""The times at which records without a usable timestamp were read stay bounded in number, and close to the truth."""

from streamnb.engine.fold.read_times import MOST_SPANS, PRECISION, ReadTimes
from streamnb.messages.arrival import Arrival


def test_a_feed_without_timestamps_keeps_each_time_to_a_fraction_of_its_age():
    times, batches = ReadTimes(), 50_000
    for offset in range(batches):
        times.add(1, offset + 1, 100 * offset)
    ((_, spans),) = times.dump()["spans"]
    assert len(spans) <= MOST_SPANS
    for offset in range(batches):
        span = times.span_of(Arrival(0, 1, offset))
        assert span.earliest <= 100 * offset <= span.latest
        assert (span.latest - span.earliest) * PRECISION <= 100 * (batches - offset)
    assert times.span_of(Arrival(0, 1, batches)) is None
