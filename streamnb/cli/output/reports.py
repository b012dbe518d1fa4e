"""These functions print the status, clusters, explanations and other answers as text for people."""

from datetime import datetime
from shlex import quote

from streamnb.cli.output.terminal import print_table, printable
from streamnb.messages.outcomes import Answer
from streamnb.models.registry import DEFAULT_KINDS

_NO_TEXT = "(no text is kept)"


def print_status(status: Answer) -> None:
    print(f"{status['journal']} journal at position {status['position']:,}")
    models = status["models"]
    for name, model in models.items():
        _print_model(name, model)
    pairs = [(model["shadows"], name) for name, model in models.items() if model["shadows"] in models]
    if pairs:
        print()
        header = ("model", "kind", "lessons", "accuracy", "log-loss", "sure", "of which right")
        print_table(header, [_comparison_row(name, models[name]) for name in dict.fromkeys(sum(pairs, ()))])


def _print_model(name: str, model: Answer) -> None:
    quality, role = model["quality"], f", shadows {model['shadows']}" if model["shadows"] else ""
    readiness = "ready" if model["ready"] else f"not ready, {model['note']}"
    if model["ready"] and not model["healthy"]:
        readiness = f"unhealthy, {', and '.join(model['faults'])}"
    print(printable(f"{name} ({model['kind']}{role}): {readiness}"))
    for warning in model["warnings"]:
        print(printable(f"  warning   {warning}"))
    if model["section"] != name:
        print(f"  settings  [models.{model['section']}]")
    if model["unused"] and name not in DEFAULT_KINDS and not model["shadows"]:
        print(f'  unused    no message has reached it: set model = "{name}" in the config, or name it in messages')
    if model["failure"]:
        print(f"  failed    with {model['failure']}, and learns no more")
    if model["shadows"] and model["skipped"]:
        print(f"  skipped   {model['skipped']:,} labels, whose content or class it couldn't take")
    if model.get("users_over_allowance"):
        print(
            f"  warning   users beyond their daily allowance: {model['users_over_allowance']:,}; see streamnb teachers"
        )
    if model.get("unauthenticated"):
        print(f"  allow     {model['unauthenticated']:,} mails matched the list but weren't authenticated")
    if model["classes"]:
        print(printable(f"  lessons   {_counts(model['classes'])}"))
        print(f"  features  {model['vocabulary']:,} of at most {model['max_features']:,}")
    if "vector_length" in model:
        source = f"from the encoder {encoder}" if (encoder := model["settings"]["encoder"]) else "the messages' own"
        lessons = f"{model['vector_lessons']:,} lessons have one"
        print(printable(f"  vectors   {model['vector_length']:,} numbers each, {source}; {lessons}"))
    if descriptions := model["settings"]["descriptions"]:
        print(printable(f"  described {', '.join(descriptions)}"))
    if quality["mistakes_only"]:
        print("  labels    come only for mistakes, so messages that nobody reports count as right")
    elif quality.get("accuracy") is not None:
        print(f"  accuracy  {quality['accuracy']:.1%} on the last {quality['window']:,} lessons, before learning each")
    if quality["feed_accuracy"] is not None:
        print(f"  estimate  {quality['feed_accuracy']:.1%} of the recent feed is right, labelled or not")
    if quality["sure"] is not None and quality.get("sure_accuracy") is not None:
        print(f"  sure      {quality['sure']:.1%} of the feed, and {quality['sure_accuracy']:.1%} of those were right")
    if quality["flagged"] is not None and model["flag_cutoff"] is not None:
        above = f"with a score above {model['flag_cutoff']:+.2f} for {model['settings']['positive']}"
        print(printable(f"  flagged   {quality['flagged']:.1%} of the feed, {above}"))
    if quality["feed_accuracy"] is not None:
        _print_classes(quality["by_class"], model["worse_classes"])
    print(f"  digest    {model['digest']}")


def _print_classes(by_class: dict[str, Answer], worse: dict[str, float]) -> None:
    for label, each in by_class.items():
        precision, recall = ("-" if each[key] is None else f"{each[key]:.1%}" for key in ("precision", "recall"))
        was = f", down from {worse[label]:.1%}" if label in worse else ""
        print(printable(f"  class     {label}: precision {precision}, recall {recall}{was}"))


def _comparison_row(name: str, model: Answer) -> tuple[str, ...]:
    def shown(figure: str, format: str) -> str:
        return "-" if model["quality"].get(figure) is None else f"{model['quality'][figure]:{format}}"

    figures = shown("accuracy", ".1%"), shown("log_loss", ".3f"), shown("sure", ".1%"), shown("sure_accuracy", ".1%")
    return name, model["kind"], f"{sum(model['classes'].values()):,}", *figures


def print_clusters(report: Answer) -> None:
    clusters = [(name, cluster) for name, model in report["models"].items() for cluster in model["clusters"]]
    if not clusters:
        print("no clusters yet")
    for name, cluster in clusters:
        since = f", first seen {_local_time(cluster['first_seen'])}" if cluster["first_seen"] else ""
        size = f"{cluster['size']:,} messages, {cluster['recent_share']:.0%} of the latest"
        print(printable(f"{name} cluster {cluster['id']}{' (new)' if cluster['new'] else ''}: {size}{since}"))
        terms = ", ".join(cluster["terms"]) or ("" if cluster["typical"] else _NO_TEXT)
        lines = [("telling words", terms), ("known labels", _counts(cluster["labels"]))]
        for title, text in [*lines, *(("typical", _message_text(message)[:160]) for message in cluster["typical"])]:
            if text:
                print(printable(f"  {title:<15}{text}"))


def print_labelling(answer: Answer) -> None:
    """Print what labelling a cluster has taught, or for a dry run what it would teach."""
    if "action" not in answer:
        corrected = f", of which {answer['corrected']:,} correct its earlier label" if answer["corrected"] else ""
        known = _counts(answer["labels"]) or "none, so read its typical messages first"
        print(printable(f"{answer['lessons']:,} would be learned{corrected}; its members' known labels: {known}"))
    elif answer["lessons"]:
        print(f"{answer['lessons']:,} learned; to take back: streamnb undo --action {answer['action']}")
    else:
        print("0 learned")


def print_review(messages: list[Answer]) -> None:
    rows = [
        (each["model"], each["reason"], _prediction_text(each), each["id"], _message_text(each)[:100] or _NO_TEXT)
        for each in messages
    ]
    if rows:
        print_table(("model", "reason", "prediction", "id", "message"), rows)
    else:
        print("nothing to review: the history has no recent messages without labels")


def print_explanation(place: str, answer: Answer, top: int) -> None:
    """Print a prediction with its `top` terms. The other terms are summed, so that the rows add up to the score."""
    explanation, label = answer["explanation"], answer["label"]
    if label is None or explanation["against"] is None:
        print(printable(f"{place}: the {answer['model']} model has not learned two classes yet"))
        return
    print(printable(f"{place}: {_prediction_text(answer)}"))
    shown, others = explanation["terms"][:top], explanation["terms"][top:]
    rows = [(weight, name[:100]) for name, weight in shown]
    rows += [(sum(weight for _, weight in others), f"({len(others):,} more)")] if others else []
    rows += [(explanation["baseline"], "(prior and absent words)")] if explanation["baseline"] else []
    rows += [(explanation["score"], f"= score for {explanation['label']} against {explanation['against']}")]
    for weight, name in rows:
        print(printable(f"  {weight:+9.4f}  {name}"))
    if similar := explanation.get("similar"):
        print("  the most similar lessons:")
    for each in similar or ():
        text = " ".join(each["text"].split())[:100]
        print(printable(f"  {each['similarity']:9.2f}  {each['label']}: {text or each['id']}"))


def print_history(messages: list[Answer]) -> None:
    rows = [
        (_local_time(each["time"]), each["model"], _prediction_text(each), each["id"], _message_text(each)[:100])
        for each in messages
    ]
    if rows:
        print_table(("time", "model", "prediction", "id", "message"), rows)
    else:
        print("no such messages")


def print_opinions(opinions: list[Answer]) -> None:
    rows = [
        (_local_time(e["time"]), e["user"], e["sender"] or "(not kept)", e["label"], e["action"] or "")
        for e in opinions
    ]
    if rows:
        print_table(("time", "user", "sender", "opinion", "action"), rows)
    else:
        print("no opinions")


def print_teachers(teachers: list[Answer]) -> None:
    """Print the teachers, and for each who is beyond the allowance, the command that takes their reports back."""
    if not teachers:
        return print("nobody has taught")
    counts = ("lessons", "opinions", "against")
    rows = [
        (
            e["teacher"] or "(unnamed)",
            e["model"],
            *(e[key] for key in counts),
            _local_time(e["last"]) if e["last"] else "-",
        )
        for e in teachers
    ]
    print_table(("teacher", "model", *counts, "last"), rows)
    for name in (each["teacher"] for each in teachers if each["over_allowance"] and each["teacher"]):
        print(
            printable(
                f"{name} is beyond the daily allowance; to take it back: streamnb undo --by={quote(name)} --since 1d"
            )
        )


def print_past_prediction(then: Answer, top: int) -> None:
    """Print a message of the history as it was scored at the time."""
    if about := _message_text(then)[:200]:
        print(printable(about))
    print(printable(f"{_local_time(then['time'])}: {_prediction_text(then)}, with a score of {then['score']:+.4f}"))
    for name, weight in then.get("terms", [])[:top]:
        print(printable(f"  {weight:+9.4f}  {name[:100]}"))


def _prediction_text(prediction: Answer) -> str:
    if "rule" in prediction:
        return f"{prediction['verdict']}, by the {prediction['rule']} rule"
    if (label := prediction["label"]) is None:
        return "nothing learned yet"
    share = f"{prediction['probabilities'][label]:.1%}"
    return f"{prediction['verdict']}, {share} {label}" if "verdict" in prediction else f"{label}, {share}"


def _message_text(message: Answer) -> str:
    if "from" in message:
        return f"{message['from']}: {message['subject']}"
    values = message.get("features") or message.get("counts") or {}
    parts = [" ".join(message.get("text", "").split()), *(f"{name}={value}" for name, value in values.items())]
    return ", ".join(filter(None, parts))


def _local_time(time: str) -> str:
    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M:%S}"


def _counts(by_label: dict[str, int]) -> str:
    return ", ".join(f"{label} {count:,}" for label, count in by_label.items())
