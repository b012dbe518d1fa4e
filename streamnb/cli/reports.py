"""Status, clusters and explanations as text for people."""

from typing import Any

from streamnb.cli.terminal import print_table, printable

Report = dict[str, Any]


def print_status(status: Report) -> None:
    print(f"{status['journal']} journal at position {status['position']:,}")
    for name, model in status["models"].items():
        quality = model["quality"]
        print(printable(f"{name} ({model['kind']}): " + ("ready" if model["ready"] else f"not ready, {model['note']}")))
        if model["classes"]:
            print(printable(f"  lessons   {_counts(model['classes'])}"))
            print(f"  features  {model['vocabulary']:,} of at most {model['max_features']:,}")
        if quality["window"]:
            print(
                f"  accuracy  {quality['accuracy']:.1%} on the last {quality['window']:,} lessons, before learning each"
            )
        print(f"  digest    {model['digest']}")


def print_clusters(report: Report) -> None:
    rows = [
        (
            name,
            c["id"],
            f"{c['size']:,}",
            f"{c['recent_share']:.0%}",
            c["first_seen"] or "",
            ", ".join(c["terms"]),
            _counts(c["labels"]),
        )
        for name, model in report["models"].items()
        for c in model["clusters"]
    ]
    if rows:
        print_table(("model", "cluster", "size", "recent", "first seen", "telling words", "known labels"), rows)
    else:
        print("no clusters yet")


def print_explanation(place: str, answer: Report, top: int) -> None:
    explanation, label = answer["explanation"], answer["label"]
    if label is None or explanation["against"] is None:
        print(printable(f"{place}: the {answer['model']} model has not learned two classes yet"))
        return
    print(printable(f"{place}: {answer.get('verdict', label)}, {answer['probabilities'][label]:.1%} {label}"))
    shown, others = explanation["terms"][:top], explanation["terms"][top:]
    rows = [(weight, name[:100]) for name, weight in shown]
    rows += [(sum(weight for _, weight in others), f"({len(others):,} more)")] if others else []
    rows += [(explanation["baseline"], "(prior and absent words)")] if explanation["baseline"] else []
    rows += [(explanation["score"], f"= score for {explanation['label']} against {explanation['against']}")]
    for weight, name in rows:
        print(printable(f"  {weight:+9.4f}  {name}"))


def _counts(by_label: dict[str, int]) -> str:
    return ", ".join(f"{label} {count:,}" for label, count in by_label.items())
