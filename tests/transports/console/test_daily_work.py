"""A day's work in the console: watching, finding, rescuing, and labelling beside colleagues."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.deploy.dovecot import running_dovecot
from tests.feeds import tickets
from tests.support import eventually, mail, newsletter, synthetic, synthetic_mail, unlabelled

pytestmark = pytest.mark.slow

QUEUES = ("billing", "delivery", "returns")
USER = "bob@example.com"


def lessons(running, model="text"):
    return sum(running.model(model)["classes"].values())


def offer(number):
    """A mail from a shop that reads like spam."""
    words = " ".join(f"spam{(number + at) % 40}" for at in range(20))
    return mail(words, subject=f"offer {number}", headers=f"Message-ID: <o{number}@x>\n").replace(b"a@", b"shop@")


def opened(console, running, search):
    page = console.open(running, f"history?search={search}")
    page.locator("summary").first.click()
    return page


def test_swapped_labels_show_as_bad_with_their_classes_for_as_long_as_they_are(daemon, console):
    running, feed = daemon(), tickets(4000)
    running.post(feed[:2000])
    page = console.open(running)
    expect(page.locator(".badge.good")).to_have_count(2)
    swap = {"queue 1": "queue 2", "queue 2": "queue 1"}
    running.post([row | {"label": swap.get(row["label"], row["label"])} for row in feed[2000:2250]])
    for _ in range(2):
        console.shows("it misses far more than it did of queue 1, queue 2")
        expect(page.get_by_label("Its weakest classes").locator(".bad")).to_have_count(2)
        expect(page.locator(".badge.good")).to_have_count(0)
        running.post(unlabelled(feed[2250:2600]))
        running.stop()
        running.start().ready()
        page.reload()
    running.post(feed[2600:])
    expect(page.locator(".badge.good")).to_have_count(2)


def test_a_model_that_is_mostly_wrong_is_never_green(daemon, console):
    running = daemon()
    running.post([row | {"label": f"queue {number * 7919 % 21}"} for number, row in enumerate(tickets(600))])
    page = console.open(running)
    console.shows("It is right on only")
    console.shows("mostly missed")
    expect(page.locator(".badge.good")).to_have_count(0)


def test_a_new_shadow_has_the_counts_that_status_gives(daemon, console, cli, tmp_path):
    running = daemon()
    running.post(tickets(1500)[:1200])
    running.stop()
    (tmp_path / "config.toml").write_text('[models.candidate]\nshadows = "text"\nkind = "multinomial"')
    running = daemon("--config", tmp_path / "config.toml")
    page = console.open(running)
    console.shows("It started from 1,200 of the 1,200 lessons of text.")
    running.post(tickets(1500)[1200:])
    console.shows("On the same 300 messages")
    status = cli("status").out
    shown = [row.split() for row in page.get_by_label("Beside its shadows").locator("tbody tr").all_inner_texts()]
    printed = [line.split() for line in status.splitlines()[-2:]]
    assert [(row[0], *row[-3:]) for row in shown] == [(row[0], row[2], row[3], row[5]) for row in printed]
    assert [row[-3] for row in shown] == ["1,500"] * 2
    console.shows(re.search(r"messages: (.*? against .*?%)", status)[1])


def test_an_outages_messages_go_when_the_daemon_is_back(daemon, console):
    running = daemon()
    running.post([*synthetic(60), *unlabelled(synthetic(4, 60))])
    page = console.open(running, "review")
    console.label("ham")
    console.shows("Taught as ham")
    expect(page.locator(".content")).to_be_visible()
    running.stop()
    page.keyboard.press("1")
    console.shows("see under Taught whether this was done")
    console.go("History")
    expect(page.get_by_role("status").last).to_have_text("The daemon can't be reached.")
    running.start().ready()
    expect(page.locator("details")).to_have_count(50)
    for screen in ("History", "Review", "Health"):
        console.go(screen)
        console.lacks("can't be reached")
    console.shows("Daemon Ready")  # it may have last answered while it was starting
    assert page.locator("main .bad, .stale").count() == 0
    console.go("Review")
    expect(page.locator(".content")).to_be_visible()
    page.keyboard.press("u")
    console.shows("Took back 1 lesson.")


def test_a_rescue_acts_for_the_mails_user_and_says_what_the_next_mail_gets(mail_filter, console):
    def verdicts():
        return [mail_filter.post({"email": offer(9).decode(), "user": user})["verdict"] for user in (USER, "eve")]

    mail_filter.post([{"email": offer(1).decode(), "user": user} for user in (USER, "eve")])
    page = opened(console, mail_filter, f"offer&user={USER}")
    console.shows(f"The next mail from shop@example.com to {USER} will be junked if it is like this one")
    console.button("Not spam").click()
    console.shows(f"Noted as ham for {USER} alone, by ann.")
    console.shows("will be delivered, whatever its score")
    assert verdicts() == ["ham", "spam"]
    console.button("Undo").click()
    console.shows("will be junked")
    assert verdicts() == ["spam", "spam"] and page.locator("details").count() == 1


def test_a_rescue_says_when_a_rule_goes_on_junking(daemon, console, tmp_path):
    (tmp_path / "config.toml").write_text('models.mail.block = ["shop@example.com"]')
    running, failed = daemon("--config", tmp_path / "config.toml"), b"Authentication-Results: mx; dmarc=fail\n"
    running.post([{"email": raw.decode(), "label": label} for label, raw in synthetic_mail(300)])
    forged = failed + offer(2).replace(b"shop@", b"bank@")
    running.post([{"email": raw.decode(), "user": USER} for raw in (offer(1), forged)])
    for search, reason, raw in (("shop@", "on the block list", offer(1)), ("bank@", "less well authenticated", forged)):
        opened(console, running, search)
        console.button("Not spam").click()
        console.shows("by ann. Undo")
        expect(console.page.locator(".alarm")).to_contain_text(re.compile(f"will be junked.*{reason}"))
        assert running.post({"email": raw.replace(b"<o", b"<next").decode(), "user": USER})["verdict"] == "spam"


def test_why_mail_was_junked_has_signed_terms_and_opinions_that_can_be_withdrawn(mail_filter, console):
    mail_filter.post({"email": newsletter(1).decode(), "label": "spam", "user": USER})
    mixed = newsletter(2).replace(b"ham2 ", b"spam1 spam2 spam3 spam4 ")
    assert mail_filter.post({"email": mixed.decode(), "user": USER})["rule"] == "personal"
    page = opened(console, mail_filter, "<n2@x>")
    console.shows("At the time it said spam, by its user's opinion of the sender")
    console.shows("+ counts for spam, and − for ham")
    rows = [row.split("\t") for row in page.get_by_label("Explanation at the time").locator("tr").all_inner_texts()]
    assert {(name[:3], weight[0]) for name, weight, _ in rows if re.fullmatch(r"(sp|h)am\d+", name)} == {
        ("spa", "+"),
        ("ham", "−"),
    }
    expect(page.get_by_label("Opinions")).to_contain_text("news.list.examplespam")
    console.button("Withdraw").click()
    console.shows(f"The next mail from news.list.example to {USER} will be delivered")
    assert mail_filter.post({"email": newsletter(3).decode(), "user": USER})["verdict"] == "ham"
    console.go("Taught")
    console.shows(f"The opinion that {USER} has of news.list.example: withdrawn.")
    console.button("Undo").first.click()
    eventually(lambda: mail_filter.post({"email": newsletter(4).decode(), "user": USER})["verdict"] == "spam")


def test_a_search_has_words_and_filters_which_the_address_keeps(mail_filter, console):
    mail_filter.post([{"email": offer(n).decode(), "user": user} for n, user in enumerate((USER, "eve", USER))])
    mail_filter.post([{"email": newsletter(1, "").replace(b"hello", b"offer").decode(), "user": USER}])
    mail_filter.post({"text": "an offer from example", "user": USER})
    page = console.open(mail_filter, "history")
    page.get_by_label("Search").fill("example OFFER")
    page.keyboard.press("Enter")
    expect(page.locator("details")).to_have_count(5)
    page.get_by_label("Model").select_option("mail")
    expect(page.locator("details")).to_have_count(4)
    page.get_by_label("Verdict").select_option("spam")
    expect(page.locator("details")).to_have_count(3)
    page.get_by_label("User").fill(USER.upper())
    page.get_by_label("Since").fill("2020-01-01T00:00")
    console.button("Search").click()
    expect(page.locator("details")).to_have_count(2)
    for leave in (page.reload, lambda: [console.go(screen) for screen in ("Health", "History")]):
        leave()
        expect(page.locator("details")).to_have_count(2)
        typed = [page.get_by_label(name).input_value() for name in ("Search", "Model", "Verdict", "User", "Since")]
        assert typed == ["example OFFER", "mail", "spam", USER.upper(), "2020-01-01T00:00"]
    page.get_by_label("Until").fill(f"{datetime.now(UTC).year - 1}-01-01T00:00")
    console.button("Search").click()
    console.shows("No message in this daemon's history fits that.")
    page.go_back()
    expect(page.locator("details")).to_have_count(2)


def test_two_reviewers_get_different_messages_and_neither_overwrites_the_other(daemon, console, colleague):
    running, asked = daemon(), list(synthetic(5, 60))
    running.post([*synthetic(60), *unlabelled(asked)])
    pages = [console.open(running, "review"), colleague.open(running, "review", "bob")]
    seen = []
    for _ in range(2):
        seen += [page.locator(".content").inner_text() for page in pages]
        for page, text in zip(pages, seen[-2:], strict=True):
            page.keyboard.press("1")
            expect(page.locator("main")).not_to_contain_text(text)
            expect(page.locator("main")).to_contain_text(re.compile("torn|by lot|Nothing is left"))
    colleague.shows("Nothing is left to review. Colleagues have 1 message.")
    (last,) = (row for row in asked if row["text"] not in seen)
    expect(pages[0].locator(".content")).to_have_text(last["text"])
    opened(colleague, running, last["id"])
    colleague.label("spam")
    colleague.shows("Taught as spam by bob.")
    pages[0].keyboard.press("1")
    console.shows("bob has labelled this as spam meanwhile.")
    assert running.http.get(f"/console/history?id={last['id']}").json()["messages"][0]["current_label"] == "spam"
    console.button("Replace it with ham").click()
    console.shows("Corrected from spam to ham by ann.")
    colleague.label("spam")
    colleague.button("Keep theirs").click()
    colleague.shows("labelled ham")


def test_a_mistyped_label_is_offered_its_near_name_and_undo_goes_back_several_steps(daemon, console):
    running = daemon()
    running.post([*synthetic(60, labels=QUEUES), *unlabelled(synthetic(6, 60, QUEUES))])
    page, shown, before = console.open(running, "review"), [], running.model()["digest"]
    for typed, meant in (("biling", "billing"), ("Delviery", "delivery"), ("ret", "returns")):
        shown.append(page.locator(".content").inner_text())
        console.label(typed)
        expect(console.button(f"Use {meant}")).to_be_focused()
        page.keyboard.press("Enter")
        console.shows(f"Taught as {meant} by ann.")
        expect(page.locator("main")).not_to_contain_text(shown[-1])
    assert (lessons(running), len(running.model()["classes"])) == (63, 3)
    for text in reversed(shown):
        page.keyboard.press("u")
        expect(page.locator(".content")).to_have_text(text)
    assert running.model()["digest"] == before


def test_a_pasted_row_goes_to_the_model_that_it_names_once(daemon, console, tmp_path):
    (tmp_path / "config.toml").write_text("[models.orders]")
    running = daemon("--config", tmp_path / "config.toml")
    page = console.open(running, "try")
    for label, answer in (("fraud", "Taught as fraud by ann."), ("fraud", "It is already learned as fraud")):
        page.reload()
        console.paste("amount,country,Model\n12.50,DE,orders")
        console.shows("Taken as a record, for the orders model.")
        console.label(label)
        if "Taught" in answer:
            console.button("Make a new class").click()
        console.shows(answer)
    assert (lessons(running, "orders"), lessons(running, "records")) == (1, 0)


def test_a_pasted_row_keeps_a_model_that_is_an_attribute_and_is_the_lesson_of_its_file(daemon, console, cli, tmp_path):
    rows = [f"{('Golf', 'Polo')[n % 2]},{1000 + n},{('sold', 'kept')[n % 2]}" for n in range(40)]
    (tmp_path / "cars.csv").write_text("\n".join(["model,price,label", *rows]))
    running = daemon()
    assert cli("learn", tmp_path / "cars.csv").status == 0
    console.open(running, "try")
    console.paste(f"model,price,label\n{rows[2]}")
    console.shows("model: Golf")
    console.shows("It is learned as sold.")
    console.label("kept")
    console.shows("Corrected from sold to kept by ann.")
    assert running.model("records")["classes"] == {"kept": 21, "sold": 19}


def cluster_of(page, word):
    return page.locator("section").filter(has=page.locator("h2", has_text=word))


def test_a_cluster_that_grows_teaches_what_its_preview_showed(daemon, console):
    running = daemon()
    running.post([*synthetic(4), *unlabelled(synthetic(296, 4))])
    card = cluster_of(console.open(running, "clusters"), "ham")
    console.label("ham", card)
    teach = card.get_by_role("button", name=re.compile("Teach"))
    count = int(teach.inner_text().split()[1])
    running.post(unlabelled(synthetic(600, 300)))
    teach.click()
    console.shows(f"Taught {count} messages as ham by ann.")
    assert lessons(running) == 4 + count


def test_a_colleagues_label_for_a_cluster_is_replaced_only_after_a_warning(daemon, console, colleague):
    running = daemon()
    running.post([*synthetic(4), *unlabelled(synthetic(296, 4))])
    ours = cluster_of(console.open(running, "clusters"), "ham")
    theirs = cluster_of(colleague.open(running, "clusters", "bob"), "ham")
    console.label("spam", ours)
    expect(ours).to_contain_text("This would make")
    colleague.label("ham", theirs)
    theirs.get_by_role("button", name=re.compile("Teach")).click()
    colleague.shows("as ham by bob.")
    taught = running.model()["classes"]
    ours.get_by_role("button", name=re.compile("Teach")).click()
    console.shows("Nothing was taught, since the cluster has been labelled since this preview.")
    expect(ours.locator(".alarm")).to_contain_text("This cluster was labelled as ham by bob, and this replaces")
    assert running.model()["classes"] == taught
    ours.get_by_role("button", name=re.compile("Teach")).click()
    console.shows("as spam by ann.")
    assert running.model()["classes"]["ham"] < 5


def test_a_long_list_shows_ten_rows_until_all_are_asked_for(daemon, console):
    running = daemon()
    running.post([row | {"by": f"teacher {number}"} for number, row in enumerate(synthetic(12))])
    teachers = console.open(running, "taught").get_by_label("Teachers").get_by_role("link")
    expect(teachers).to_have_count(10)
    console.button("Show all 12").click()
    expect(teachers).to_have_count(12)
    expect(console.button("Show all 12")).to_have_count(0)


def test_taught_lists_teachers_asks_before_a_large_undo_and_says_what_changed(daemon, console):
    running = daemon()
    running.post([row | {"by": "import"} for row in synthetic(60)])
    running.post([{"id": row["id"], "label": row["label"], "by": "bob"} for row in synthetic(1)])
    running.post([row | {"by": "carol"} for row in synthetic(50, 50)])
    page = console.open(running, "taught")
    expect(page.get_by_label("Teachers").get_by_role("link")).to_have_text(["import", "carol", "bob"])
    page.get_by_role("link", name="bob").click()
    console.shows("Taught by bob")
    console.button("Undo").click()
    console.shows("No label changed")
    page.get_by_role("link", name="carol").click()
    console.shows("50 messages as")
    for answer in ("Cancel", "Take them back"):
        console.button("Undo").click()
        console.shows("This takes back 50 lessons, and can't be redone. 10 of those messages will keep")
        assert lessons(running) == 100
        console.button(answer).click()
    console.shows("Took back 40 lessons. For 10 more, no label changed")
    page.get_by_role("link", name="import").click()
    console.button("Take back everything").click()
    console.button("Take them back").click()
    console.shows("Nobody has taught.")
    assert lessons(running) == 0


def test_a_clusters_typical_messages_are_whole(daemon, console):
    running, filler = daemon(), " and so on" * 30
    running.post([{"text": f"{row['text']}{filler} the end"} for row in synthetic(300)])
    messages = console.open(running, "clusters").locator(".content")
    expect(messages.first).to_contain_text(f"{filler} the end")
    assert messages.evaluate_all(
        "all => all.every(e => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight)"
    )


def test_the_most_confused_pair_is_merged_and_a_class_is_retired_and_brought_back(daemon, console):
    running, feed = daemon(), synthetic(400, labels=(*QUEUES, "other"))
    running.post(
        [r | {"label": "invoices"} if n % 3 == 0 and r["label"] == "billing" else r for n, r in enumerate(feed)]
    )
    page = console.open(running, "classes")
    pair = page.get_by_label("Confused pairs").locator("tbody tr").first
    expect(pair).to_contain_text("billing and invoices")
    console.button("Merge…", pair).click()
    console.shows("invoices will become part of billing")
    assert "invoices" in running.model()["classes"]
    console.button("Merge them").click()
    console.shows("invoices is now part of billing")
    for label, answer in (("returns", "is retired."), ("other", "is retired."), ("billing", "needs two classes")):
        console.button("Retire…", page.get_by_label("Classes").locator("tr", has_text=label)).click()
        console.button("Retire it").click()
        console.shows(f"{label} {answer}" if "retired" in answer else answer)
    console.button("Bring back").first.click()
    console.shows("other is in use again.")
    assert (list(running.model()["classes"]), running.model()["retired"]) == (sorted([*QUEUES, "other"]), ["returns"])
    console.go("Try")
    console.paste("billing1")
    for label, answer in (("returns", "returns is retired."), ("invoices", "Use billing")):
        console.label(label)
        console.shows(answer)


@pytest.mark.mail_server
def test_after_a_rescue_dovecot_delivers_the_senders_next_mail(mail_filter, console, spawn):
    users = USER, "eve@example.com"
    with running_dovecot("2.3", mail_filter.spamd, spawn) as dovecot:
        assert dovecot.deliver(offer(1), *users) == dict.fromkeys(users, "Junk")
        opened(console, mail_filter, f"shop@example.com&user={USER}&verdict=spam")
        console.button("Not spam").click()
        console.shows("will be delivered")
        assert dovecot.deliver(offer(20), *users) == dict(zip(users, ["INBOX", "Junk"], strict=True))


def test_health_says_when_kafka_is_away_and_forgets_it_afterwards(deploy, broker, console):
    deployment = deploy()
    replica = deployment.replica().ready()
    deployment.send(list(synthetic(100)))
    deployment.drained()
    page = console.open(replica, "try")
    console.paste("ham1 ham2")
    console.shows("The model says ham")
    broker.kill()
    try:
        console.shows("doesn't answer")
        console.label("ham")
        console.shows("Not learned: Kafka at")
        console.go("Health")
        expect(page.locator(".badge.bad")).to_have_text("Not ready")
        console.shows("Lessons: ")
    finally:
        broker.start()
    replica.ready()
    expect(page.locator(".badge.good")).to_have_count(2)
    console.lacks("Kafka")
    console.go("Try")
    console.label("ham")
    console.shows("Taught as ham by ann.")
