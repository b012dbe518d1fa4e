"""The console in Chromium, at a desktop's width and a phone's."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support import (
    ROOT,
    STREAMNB,
    eventually,
    free_port,
    listening,
    mail,
    program,
    synthetic,
    unlabelled,
    write_jsonl,
)

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"
QUEUES = ("billing", "delivery", "spam")


def lessons(running, model="text"):
    return sum(running.model(model)["classes"].values())


def test_the_first_steps_from_an_empty_daemon(daemon, console):
    running = daemon()
    page = console.open(running, teacher=None)
    console.shows("Nothing has been learned yet")
    console.go("Try")
    console.paste("where is my parcel")
    console.label("delivery")
    console.button("Make a new class").click()
    page.get_by_label("Your name").fill("Zoë")
    page.keyboard.press("Enter")
    console.shows("Taught as delivery by Zoë.")
    console.shows("can predict once it has learned two classes")
    assert "%" not in page.inner_text("main")
    console.go("Health")
    console.shows("Only one class has been learned")
    assert "%" not in page.inner_text("main")


def test_a_pasted_message_is_one_lesson_that_can_be_corrected_and_taken_back(daemon, console):
    running = daemon()
    running.post(list(synthetic(150, labels=QUEUES)))
    before, page = running.model()["digest"], console.open(running, "try")
    text = "Subject: " + " ".join(f"delivery{n}" for n in range(30))
    console.paste(text)
    console.shows("Taken as a text, for the text model.")
    console.shows("Why delivery rather than")
    console.shows("smaller terms")
    *terms, score = (float(each.replace("−", "-")) for each in page.locator("td.number").all_inner_texts())
    assert sum(terms) == pytest.approx(score, abs=0.07) and score > 0
    page.get_by_label("Label", exact=True).fill("billing ")
    console.button("Teach").dblclick()
    console.shows("It is learned as billing.")

    page.reload()
    console.paste(text + "\n")
    console.label("Delivery")
    console.shows("Corrected from billing to delivery by ann.")
    assert (lessons(running), sorted(running.model()["classes"])) == (151, list(QUEUES))

    page.reload()
    console.go("Taught")
    expect(console.button("Undo")).to_have_count(2)
    for left in (1, 0):
        console.button("Undo").first.click()
        expect(console.button("Undo")).to_have_count(left)
    assert running.model()["digest"] == before


def test_a_dropped_mail_is_corrected_and_a_record_is_checked(daemon, console):
    running = daemon()
    raw = b"\n" + mail("x", headers="Content-Type: text/plain; charset=latin-1\n") + b"caf\xe9"
    running.http.post("/console/teach?label=ham&by=bob", content=raw)
    running.post([{"features": {"colour": "red", "size": n}, "label": f"c{n % 2}"} for n in range(4)])
    page = console.open(running, "try")
    carry = (
        "bytes => { const d = new DataTransfer(); d.items.add(new File([new Uint8Array(bytes)], 'a.eml')); return d }"
    )
    page.dispatch_event("textarea", "drop", {"dataTransfer": page.evaluate_handle(carry, list(raw))})
    console.shows("a.eml: Taken as a mail, for the mail model.")
    console.shows("café")
    console.label("spam")
    console.shows("Corrected from ham to spam by ann.")
    console.button("Undo").click()
    console.shows("It is learned as ham.")

    console.paste("color;size;Label\nred;3;c1")
    console.shows("never learned the attribute “color”. Is it “colour”?")
    expect(page.get_by_label("Label", exact=True)).to_have_value("c1")
    console.paste("red,3,c1")
    console.shows("put its header line above it")
    expect(console.button("Teach")).to_be_hidden()


def test_history_finds_explains_and_corrects_the_message_that_is_opened(daemon, console):
    running = daemon()
    running.post([*synthetic(120), {"id": "twin", "text": "zebra spam1"}, {"id": "twin", "text": "ham2"}])
    page = console.open(running, "history")
    console.button("Show older").click()
    expect(page.locator("details")).to_have_count(100)
    page.get_by_label("Search").fill("ZEBRA")
    page.keyboard.press("Enter")
    expect(page.locator("details")).to_have_count(1)
    page.locator("summary").click()
    console.shows("Why spam rather than ham")
    console.label("ham")
    console.shows("labelled ham")
    twins = running.http.get("/console/history?id=twin").json()["messages"]
    assert [each["current_label"] for each in twins] == [None, "ham"]


def test_the_review_queue_is_labelled_by_keyboard(daemon, console):
    running = daemon()
    running.post([*synthetic(60), *unlabelled(synthetic(4, 60))])
    page = console.open(running, "review")
    message = page.locator(".content")

    def press(*keys):
        shown = message.inner_text()
        for key in keys:
            page.keyboard.press(key)
        expect(page.locator("main")).not_to_contain_text(shown)
        return shown

    first = press("2")
    console.shows("Taught as spam by ann.")
    page.keyboard.press("u")
    expect(message).to_have_text(first)
    assert lessons(running) == 60
    press("1")
    skipped = press("s")
    press("l", *"spam", "Enter")
    press("1")
    console.shows("Nothing is left to review.")
    assert lessons(running) == 63
    console.button("Look again").click()
    expect(message).to_have_text(skipped)


def test_reviews_keys_keep_their_meaning_and_its_undo_says_what_it_is_for(daemon, console):
    running = daemon()
    running.post([*synthetic(60), *unlabelled(synthetic(4, 60))])
    page = console.open(running, "review")
    console.label("advert")
    console.button("Make a new class").click()
    expect(page.locator("[aria-keyshortcuts]")).to_have_text([re.compile(each) for each in ("ham", "spam", "advert")])
    shown = page.locator(".content").inner_text()
    running.post({"id": next(row["id"] for row in synthetic(4, 60) if row["text"] == shown), "label": "ham"})
    page.keyboard.press("1")
    console.shows("already learned as ham, so nothing changed. Before that: Taught as advert by ann. Undo")


def test_a_clusters_label_is_previewed_taught_once_and_undone_alone(daemon, console):
    running = daemon()
    running.post([*synthetic(4), *unlabelled(synthetic(296, 4))])
    page = console.open(running, "clusters")
    card, other = (page.locator("section").filter(has=page.locator("h2", has_text=word)) for word in ("ham", "spam"))
    other.get_by_label("Label").fill("left here")

    def teach():
        console.label("ham", card)
        teach = card.get_by_role("button", name=re.compile("Teach"))
        count = int(teach.inner_text().split()[1])
        teach.dblclick()
        expect(card).to_contain_text(f"Taught {count} messages as ham by ann.")
        return count

    first = teach()
    assert lessons(running) == 4 + first > 100
    running.post(unlabelled(synthetic(20, 300)))
    other.get_by_label("Label").focus()
    expect(card.locator(".figures")).to_contain_text(f"{sum(row['label'] == 'ham' for row in synthetic(320))} messages")
    expect(other.get_by_label("Label")).to_be_focused()
    expect(other.get_by_label("Label")).to_have_value("left here")
    second = teach()
    expect(console.button("Undo", card)).to_be_in_viewport()
    console.button("Undo", card).click()
    expect(card).to_contain_text(f"Took back {second} lessons.")
    assert lessons(running) == 4 + first
    console.label("ham", other)
    expect(other).to_contain_text("is of another class")


def test_health_shows_drift_the_latest_lessons_and_a_shadow(daemon, console, tmp_path):
    (tmp_path / "config.toml").write_text('[models.candidate]\nshadows = "text"\nkind = "multinomial"')
    running = daemon("--config", tmp_path / "config.toml")
    running.post(list(synthetic(1001)))
    page = console.open(running)
    expect(page.get_by_role("table", name="Beside its shadows")).to_contain_text("candidate")
    console.shows("Share that is sure")
    running.post([row | {"label": f"other{n}"} for n, row in enumerate(synthetic(45, 2000))])
    console.shows("Drifting")
    console.shows("Of the last 50\n10.0%")
    assert page.locator("polyline.first").get_attribute("points").endswith(",108.0")


def test_tokens_and_a_daemon_that_is_frozen_or_stopped(daemon, console):
    running = daemon(env={"STREAMNB_TOKEN": "пароль"})
    page = console.open(running)
    for wrong in ("wrong", "ключ"):
        console.sign_in(wrong)
        console.shows("The daemon refused that token.")
    console.sign_in(" пароль ")
    ready = page.get_by_text("Ready", exact=True)
    expect(ready).to_be_visible()
    with running.frozen():
        console.shows("The daemon hasn't answered in 5 seconds. What you see is stale")
        expect(ready).to_be_hidden()
    expect(ready).to_be_visible()
    running.stop()
    console.shows("The daemon can't be reached. What you see is stale")
    expect(ready).to_be_hidden()


def test_users_text_stays_text_on_every_screen(daemon, console):
    running, long = daemon(), "w" * 150
    rows = [row | {"text": f"{MARKUP} {long} {row['text']}", "id": MARKUP + row["id"]} for row in synthetic(300)]
    running.post([row | {"label": f"<b>{row['label']}{long}"} for row in rows[:20]] + unlabelled(rows[20:]))
    running.post({"email": mail(MARKUP, subject=MARKUP).decode(), "label": "spam"})
    page = console.open(running, teacher=MARKUP)
    console.shows("<b>ham")
    for screen in ("Review", "Clusters", "Classes", "History", "Taught"):
        console.go(screen)
        expect(page.locator("main")).to_contain_text("<b>ham" if screen == "Classes" else MARKUP)
        if screen == "History":
            page.locator("summary").nth(1).click()
            console.label("__proto__")
            console.button("Make a new class").click()
            console.shows(f"Taught as __proto__ by {MARKUP}.")
        assert page.locator("img, b").count() == 0


def test_behind_the_proxy_of_the_docs(daemon, console, spawn, tmp_path):
    running, port = daemon(env={"STREAMNB_TOKEN": "s3cret"}), free_port()
    location = (ROOT / "docs/console.md").read_text().split("```nginx")[1].split("```")[0]
    folders = "".join(f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    server = f"server {{ listen 127.0.0.1:{port}; {location.replace('8470', str(running.port))} }}"
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} http {{ access_log off; {folders} {server} }}"
    )
    spawn(program("nginx", "nginx-light"), "-e", "stderr", "-c", tmp_path / "nginx.conf")
    eventually(lambda: listening(port))
    console.open(f"http://127.0.0.1:{port}/streamnb/", "try")
    console.sign_in("s3cret")
    console.paste(mail("buy now").decode())
    console.label("spam")
    console.shows("Taught as spam by ann.")
    running.stop()
    console.shows("The proxy can't reach the daemon (status 502).")
    console.button("Undo").click()
    expect(console.page.get_by_role("status").last).to_contain_text("Undo The proxy can't reach")
    running.start().ready()
    console.button("Undo").click()
    console.shows("Took back 1 lesson.")


def test_what_is_taught_on_one_replica_is_undone_on_another(deploy, console):
    deployment = deploy()
    first = deployment.replica().ready()
    deployment.send([*synthetic(100), {"id": "open", "text": "ham1 spam1"}])
    deployment.drained()
    second = deployment.replica().ready()
    before, page = deployment.agreed(), console.open(first)
    console.shows("Input lag")
    console.go("Review")
    console.shows("ham1 spam1")
    page.keyboard.press("1")
    console.shows("Taught as ham by ann.")
    assert deployment.agreed()["classes"]["ham"] == before["classes"]["ham"] + 1
    console.open(second, "taught")
    console.button("Undo").click()
    console.shows("Took back 1 lesson.")
    assert deployment.agreed()["digest"] == before["digest"]


def test_the_report_fits_the_screen(console, tmp_path):
    feed = write_jsonl(tmp_path / "tickets.jsonl", synthetic(300, labels=[f"class{n}x" for n in range(12)]))
    subprocess.run([*STREAMNB, "evaluate", feed, "--compare", "--report", tmp_path / "report.html"], check=True)
    console.page.goto((tmp_path / "report.html").as_uri())
    console.shows("tickets.jsonl")
    assert console.page.locator("svg").first.bounding_box()["width"] > 340


def test_an_explanation_lists_the_most_similar_lessons(console, daemon, encoder, tmp_path):
    (tmp_path / "config.toml").write_text(f'models.text.encoder = "{encoder}"')
    running = daemon("--config", tmp_path / "config.toml")
    running.post([{"text": "refund <b>2 < 3", "label": "billing"}, {"text": "parcel", "label": "delivery"}])
    page = console.open(running, "try")
    console.paste("invoice")
    console.shows("(meaning)")
    expect(page.get_by_label("Similar lessons").locator("tr").first).to_contain_text("refund <b>2 < 3billing")
