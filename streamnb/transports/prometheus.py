"""Prometheus metrics are read from the service at each scrape.

The number of their label values is bounded by the config and by `max_classes`.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, disable_created_metrics, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamnb.engine.service import Service
from streamnb.errors import CAUSES

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_QUALITY = {
    "accuracy": ("accuracy_ratio", "Share predicted rightly"),
    "roc_area": ("roc_area", "Area under the ROC curve"),
    "log_loss": ("log_loss", "Mean negative log-probability of the true label"),
    "unsure": ("unsure_ratio", "Share with the verdict unsure"),
}
_ESTIMATES = {
    "feed_accuracy": ("feed_accuracy_ratio", "Estimated share of the recent feed that is right."),
    "sure": ("sure_ratio", "Share of the recent feed that was sure."),
    "sure_accuracy": ("sure_accuracy_ratio", "Estimated share of the recent sure predictions that was right."),
    "flagged": ("flagged_ratio", "Share of the recent feed that was flagged."),
}


class Metrics(Collector):
    """This collector turns the service's counters and views into metrics, and keeps a histogram of latencies."""

    def __init__(self, service: Service) -> None:
        self.service = service
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector("streamnb", registry=self.registry)
        about = "From receiving a request or a Kafka batch to its commit."
        latency = Histogram("streamnb_latency_seconds", about, ["transport"], buckets=_BUCKETS, registry=self.registry)
        latency.labels("http")
        service.on_latency = lambda transport, seconds: latency.labels(transport).observe(seconds)

    def render(self) -> bytes:
        """Return all the metrics in Prometheus's text format."""
        return generate_latest(self.registry)

    def collect(self) -> Iterable[Metric]:
        models = self.service.views.models()
        return [
            *self._traffic(models),
            *self._journal(),
            *self._models(models),
            *self._quality(models),
            *self._drift(models),
            *self._shadows(models),
            *self._clusters(),
        ]

    def _traffic(self, models: dict[str, Any]) -> Iterator[Metric]:
        service = self.service
        for model, label in list(service.predictions):
            if label and (model not in models or label not in models[model]["classes"]):
                del service.predictions[model, label]
        predictions = {(model, label or "(none)"): count for (model, label), count in service.predictions.items()}
        dead_letters = {cause: service.refusals["kafka", cause] for cause in CAUSES}
        yield _counter("messages", "Messages, by what became of them.", "transport outcome", service.messages)
        yield _counter("refusals", "Refused messages.", "transport cause", service.refusals)
        yield _counter("dead_letters", "Records sent to the dead-letter topic.", "cause", dead_letters)
        yield _counter("predictions", "Predictions, by predicted label.", "model label", predictions)
        yield _counter("unscored_mail", "Mail that spamd gave no verdict.", "cause", service.unscored_mail)
        yield _gauge("stalled_seconds", "Time with lag on Kafka and no progress.", "", {(): service.stalled_seconds})
        has_topics = len({topic for topic, _ in service.input_lag}) > 1
        lag = {
            (topic, str(number)) if has_topics else number: lag for (topic, number), lag in service.input_lag.items()
        }
        yield _gauge("consumer_lag", "Input offsets not yet committed.", "topic " * has_topics + "partition", lag)
        yield _gauge("ready", "1 when /readyz passes.", "", {(): not service.troubles})

    def _journal(self) -> Iterator[Metric]:
        journal = self.service.views.journal()
        taught = {outcome: count for outcome, count in journal.outcomes.items() if outcome not in ("scored", "done")}
        yield _counter("lessons", "Lessons folded since the journal began.", "outcome", {"learned": 0} | taught)
        foreign = {(): self.service.foreign_records}
        yield _counter("foreign_journal_records", "Records in the journal topic that aren't ours.", "", foreign)
        for name, about, value in (
            ("journal_position", "Journal entries folded.", journal.position),
            ("fold_lag", "Offsets of the journal topic not yet folded.", self.service.fold_lag),
            ("ledger_lessons", "Lessons that can still be corrected.", journal.ledger_lessons),
            ("entries_since_snapshot", "Entries that a restart would fold again.", journal.entries_since_snapshot),
            ("snapshot_timestamp_seconds", "When the last snapshot was written.", journal.snapshot_time),
            ("history_seconds", "How far back the history reaches.", journal.history_seconds),
            ("waiting_labels", "Labels that wait for their messages.", journal.waiting_labels),
            ("history_bytes", "The size of the history.", journal.history_bytes),
        ):
            yield _gauge(name, about, "", {(): value})

    def _models(self, status: dict[str, Any]) -> Iterator[Metric]:
        for key, name, about in (
            ("ready", "model_ready", "1 when the model has enough of each class."),
            ("healthy", "model_healthy", "0 while the model has drifted, or is wrong on most of its feed."),
            ("flag_cutoff", "flag_cutoff", "The score above which a message is flagged."),
            ("vocabulary", "vocabulary_features", "Distinct features counted."),
            ("max_features", "vocabulary_limit_features", "The vocabulary's cap."),
            ("spam_cutoff", "spam_cutoff", "The score above which mail is spam."),
            ("users_over_allowance", "users_over_allowance", "Users beyond their daily allowance of reports."),
            ("last_label", "last_label_timestamp_seconds", "When the last label was given."),
        ):
            yield _gauge(name, about, "model", {model: figures.get(key) for model, figures in status.items()})
        refused = {name: each.get("unauthenticated") for name, each in status.items()}
        yield _counter("unauthenticated_mail", "Mail that matched the allow list in vain.", "model", refused)
        classes = {(name, label): count for name, each in status.items() for label, count in each["classes"].items()}
        yield _gauge("class_lessons", "Lessons in force.", "model label", classes)
        warnings = {name: len(each["warnings"]) for name, each in status.items()}
        yield _gauge("model_warnings", "Settings or attributes that don't fit the model.", "model", warnings)

    def _quality(self, status: dict[str, Any]) -> Iterator[Metric]:
        quality = {name: figures["quality"] for name, figures in status.items()}
        for key, (name, about) in _QUALITY.items():
            values = {model: figures.get(key) for model, figures in quality.items()}
            yield _gauge(name, f"{about}, over the last 1000 lessons before each was learned.", "model", values)
        for key, (name, about) in _ESTIMATES.items():
            yield _gauge(name, about, "model", {model: figures[key] for model, figures in quality.items()})
        classes = [(name, label) for name, each in status.items() for label in each["classes"]]
        errors = {(name, label): quality[name].get("errors", {}).get(label) for name, label in classes}
        yield _gauge("class_error_ratio", "Share of a class's recent lessons predicted wrongly.", "model label", errors)
        for key in ("precision", "recall"):
            shares = {(name, label): quality[name]["by_class"][label][key] for name, label in classes}
            yield _gauge(f"class_{key}_ratio", f"Estimated {key} of a class on the recent feed.", "model label", shares)

    def _drift(self, status: dict[str, Any]) -> Iterator[Metric]:
        detectors = self.service.drift.detectors if self.service.drift else {}
        raised = {(name, "error"): each["drifting"] for name, each in status.items()}
        raised |= {(name, "evidence"): detector.raised for name, detector in detectors.items()}
        yield _gauge("drift", "1 while error is up, or for 1000 messages after evidence falls.", "model signal", raised)
        detections = {(name, "error"): each["drift_detections"] for name, each in status.items()}
        detections |= {(name, "evidence"): detector.detections for name, detector in detectors.items()}
        yield _counter("drift_detections", "Times that drift was detected.", "model signal", detections)
        worse = {
            (name, label): label in each["worse_classes"] for name, each in status.items() for label in each["classes"]
        }
        yield _gauge("class_drift", "1 while a class's recall is far below what it was.", "model label", worse)

    def _shadows(self, status: dict[str, Any]) -> Iterator[Metric]:
        roles = {(name, each["kind"], each["section"], each["shadows"] or ""): 1 for name, each in status.items()}
        shadows = {name: each for name, each in status.items() if each["shadows"]}
        skipped = {name: each["skipped"] for name, each in shadows.items()}
        failed = {name: bool(each["failure"]) for name, each in shadows.items()}
        yield _gauge("model_info", "Which model serves under each name.", "model kind section shadows", roles)
        yield _counter("shadow_skipped_labels", "Labels that a shadow couldn't take.", "model", skipped)
        yield _gauge("shadow_failed", "1 when a fault has stopped a shadow.", "model", failed)
        for key, metric, about in (
            ("lead", "shadow_lead_ratio", "A shadow's accuracy less its model's, on the same messages."),
            ("uncertainty", "shadow_lead_uncertainty_ratio", "Half the width of that lead's 95% interval."),
        ):
            yield _gauge(metric, about, "model", {name: each["comparison"][key] for name, each in shadows.items()})

    def _clusters(self) -> Iterator[Metric]:
        clusters = self.service.views.cluster_figures()
        live = {name: each.living for name, each in clusters.items()}
        born = {name: each.born for name, each in clusters.items()}
        fits = {name: each.fit for name, each in clusters.items()}
        arrivals = {name: each.arrivals for name, each in clusters.items()}
        growing = {(name, str(id)): share for name, each in clusters.items() for id, share in each.growing.items()}
        yield _counter("new_clusters", "Clusters that arrived as a new subject.", "model", arrivals)
        yield _gauge("new_cluster_ratio", "A new subject's share of the recent feed.", "model cluster", growing)
        yield _gauge("clusters", "Living clusters.", "model", live)
        yield _counter("clusters_born", "Clusters born.", "model", born)
        yield _counter(
            "clusters_retired", "Clusters that died or merged.", "model", {n: born[n] - live[n] for n in born}
        )
        yield _gauge(
            "cluster_log_likelihood", "Per feature, of recent messages before they were learned.", "model", fits
        )


def _gauge(name: str, about: str, labels: str, values: Mapping[Any, Any]) -> Metric:
    return _filled(GaugeMetricFamily(f"streamnb_{name}", about, labels=labels.split()), values)


def _counter(name: str, about: str, labels: str, values: Mapping[Any, Any]) -> Metric:
    return _filled(CounterMetricFamily(f"streamnb_{name}", about, labels=labels.split()), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Mapping[Any, Any]) -> Metric:
    for key, value in values.items():
        if value is not None:
            family.add_metric(list(key) if isinstance(key, tuple) else [str(key)], float(value))
    return family
