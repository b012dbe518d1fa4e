import base64

import pytest

from streamnb.errors import Refusal
from streamnb.messages.layout import FieldPaths, Layout
from streamnb.transports.http.console.pasted import KnownModels, read_pasted
from tests.support import mail, synthetic


def read(text, format=None, layout=None):
    return read_pasted(
        text.encode(), format, layout or Layout(), KnownModels(["cars"], lambda _, name: {"zip": "category"}.get(name))
    )


@pytest.mark.parametrize(
    "text",
    [
        "Subject: my parcel\n\nwhere is it?",
        "Subject: my parcel\nTo: support\n\nwhere is it?",
        "From now on: no more",
        "hello, where is my parcel, please",
        "Hi Bob,\nthanks,",
        "I paid 12,50 euros",
        "{name} was left in the template",
        "[urgent] call me",
        '"unclosed, quote\nand more',
    ],
)
def test_prose_is_a_text(text):
    pasted = read(text)
    assert (pasted.format, pasted.message.content) == ("text", text)


@pytest.mark.parametrize("start", ["", "\n", "\ufeff\r\n  ", "From a@example.com Thu Jan  1 10:00:00 2026\n"])
def test_a_mail_may_start_untidily(start):
    assert read(start + mail("hello").decode()).format == "mail"


@pytest.mark.parametrize(
    "text",
    [
        '{"age": 39, "zip": "0150", "email": "a@b.example", "Label": "yes"}',
        "age,zip,email,label\n39,0150,a@b.example,yes",
        "age;zip;email;LABEL\r\n\r\n39;0150;a@b.example;yes\r\n;;;\r\n",
        "age|zip|email|label|by\n39.0|0150|a@b.example|yes|bob",
        "age;zip;email;label;height\n39,0;0150;a@b.example;yes;NA",
        "Export of today\rage,zip,email,label,\r39,0150,a@b.example,yes,",
        "age\tzip\temail\tlabel\n39\t0150\ta@b.example\tyes",
        'age, zip, email, label\n39, "0150", a@b.example, yes',
    ],
)
def test_a_records_label_is_no_attribute(text):
    format, message, _ = read(text)
    assert (format, message.content, message.label) == (
        "record",
        {"age": 39, "zip": "0150", "email": "a@b.example"},
        "yes",
    )


def test_a_line_of_the_feed_is_read_as_the_config_says():
    layout = Layout(FieldPaths(id="data.id", text="data.body"))
    for line in ('{"data": {"id": 7, "body": "hello"}}', '{"id": 7, "text": "hello"}', "id,text\n7,hello"):
        format, message, _ = read(line, layout=layout)
        assert (format, message.content) == ("feed", "hello")
    assert read('{"text": "hello", "tier": "gold"}').unread == ("tier",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("39, State-gov, 77516", "header line"),
        ("a,b\n1,2\n3,4", "several messages"),
        ('{"text": "a"}\n{"text": "b"}', "several messages"),
        (2 * "From a@example.com Thu Jan  1 10:00:00 2026\nFrom: a@example.com\nTo: b\n\nhi\n\n", "several messages"),
        ('{"text": "a"', "not JSON"),
        ('{"id": "t1", "label": "a"}', "history"),
        (" \n", "no message"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(text, cause):
    with pytest.raises(Refusal, match=cause):
        read(text)


def test_the_format_can_be_chosen():
    assert read("39, State-gov, 77516", "text").format == "text"
    assert read("Subject: hi\n\nthere", "mail").format == "mail"
    assert read('{"text": "a", "size": 1}', "record").message.content == {"text": "a", "size": 1}


def test_a_message_is_one_lesson_however_it_came_before(daemon):
    running = daemon()

    def teach(data, label):
        answer = running.http.post("/console/teach", params={"label": label, "by": "ann"}, content=data).json()
        return answer["outcome"], answer["was"]

    with_id, without = mail("a", headers="Message-ID: <1@x>\n"), mail("b")
    latin = mail("see you at the usual place", headers="Message-ID: <2@x>\n") + b"caf\xe9"
    for number, raw in enumerate((with_id, without, latin)):
        running.post({"id": number, "email_b64": base64.b64encode(raw).decode(), "label": "ham"})
        assert teach(raw.decode(errors="replace").encode(), "spam") == ("corrected", "ham")
    assert running.model("mail")["classes"] == {"spam": 3}
    namesake = mail("quite another text, which has the same sender and id", "other", "Message-ID: <1@x>\n")
    assert "earlier mail has this Message-ID" in running.http.post("/console/read", content=namesake).json()["notes"][0]
    assert teach(namesake, "ham") == ("learned", None)
    scored = latin.replace(b"<2@x>", b"<3@x>")
    running.post({"id": "scored", "email_b64": base64.b64encode(scored).decode()})
    assert teach(scored.decode("latin-1").encode(), "ham") == ("learned", None)
    assert running.post({"id": "scored", "label": "ham"})["outcome"] == "already_known"

    assert teach(b'{"a": 1, "b": "x"}', "yes") == ("learned", None)
    assert teach(b"B,a\nx,1.0", "yes ") == ("already_known", "yes")
    running.post(list(synthetic(1)))
    assert teach(b'{"id": "m0", "text": "%b"}' % next(synthetic(1))["text"].encode(), "new")[0] == "corrected"
    assert len(running.http.get("/console/actions?by=ann").json()["actions"]) == 7


def test_the_consoles_data_needs_the_token_and_its_files_do_not(daemon):
    http = daemon(env={"STREAMNB_TOKEN": "s3cret"}).http
    assert [http.get(path).status_code for path in ("/static/app.js", "/static/none", "/console/health")] == [
        200,
        404,
        401,
    ]
