"""What counts of a text: its author's words, in any spelling, without markup, quoted mail or a signature."""

import textwrap

import pytest

from streamnb import BernoulliNB, MarginNB, MultinomialNB
from streamnb.reading.text.folding import folded_words
from streamnb.reading.text.parts import join_texts, text_parts
from tests import helpdesk

QUESTION = "Why is my invoice so high?"
EARLIER = "Your parcel has left the depot."
HEADERS = "From: Shop <help@shop.example>\nSent: 2 March 2026 09:14\nTo: Ann\nSubject: Parcel"
ATTRIBUTION = "On Mon, 2 Mar 2026 at 09:14, Shop <help@shop.example> wrote:"
DRESSED = [
    helpdesk.OUTLOOK.format(QUESTION.replace(" my", "\nmy")),
    "<p>Why is my in<b>voice</b> so&nbsp;high?</p><script>depot()</script>",
    f"&lt;div&gt;{QUESTION}&lt;/div&gt;",
    "Why is my <b>invoice</b> so high&#63;",
    "Why is my invoice<br>so high?",
    f'<div>{QUESTION}</div><div class="gmail_quote">{ATTRIBUTION}<blockquote><p>{EARLIER}</p></blockquote></div>',
    f"<p>{QUESTION}</p><hr><p>{HEADERS.replace('<', '&lt;').replace(chr(10), '<br>')}</p><p>{EARLIER}</p>",
    f'<div>{QUESTION}<div class="gmail_signature">Ann, Parcel Depot</div></div>',
    f"{QUESTION}\r\n\r\n{ATTRIBUTION}\r\n> {EARLIER}\r\n>> Earlier",
    f"{QUESTION}\n\n{ATTRIBUTION.replace('> wrote', '>' + chr(10) + 'wrote')}\n\n> {EARLIER}",
    f"{QUESTION}\n\n{ATTRIBUTION}\n\n{EARLIER}",
    f"{QUESTION} {ATTRIBUTION} > {EARLIER}",
    f"{ATTRIBUTION}\n> {EARLIER}\n\n{QUESTION}",
    f"{ATTRIBUTION}\n> {EARLIER}\nWhy is my invoice\n> Track it here.\nso high?",
    f"{QUESTION}\n\n> {EARLIER}",
    f"{QUESTION}\n\nAm 02.03.2026 um 09:14 schrieb Shop:\n> {EARLIER}",
    f"{QUESTION}\n\n-----Original Message-----\n{EARLIER}",
    f"{QUESTION}\n________________________________\n{HEADERS}\n\n{EARLIER}",
    f"{QUESTION}\n\nVon: Shop\nGesendet: Montag\nAn: Ann\nBetreff: Paket\n\n{EARLIER}",
    f"{QUESTION}\n\n##- Please type your reply above this line -##\n{EARLIER}",
    f"{QUESTION}\n-- \nParcel depot, gate 4",
    f"{QUESTION}\n\nKind regards,\nAnn de Vries\nParcel Depot\n\n{ATTRIBUTION}\n> {EARLIER}",
    f"{QUESTION}\n\nAnn Lee\nParcel Depot | Example Ltd\nTel: +44 20 7946 0000",
    f"{QUESTION}\n\nSent from my iPhone",
    f"{QUESTION}\n\n{helpdesk.NOTICE}",
    f"{QUESTION}\n\nIMPORTANT: The contents of this email and its\nfiles are confidential. {EARLIER * 200}",
    f"CAUTION: This email originated from outside the firm.\n{QUESTION}",
    f"{QUESTION}\nThank you very much,\nann",
    f"{QUESTION}\nMit freundlichen Grüßen / Best regards\xa0\n*Ann Lee*\nWe bring your parcel to the door",
    f"{QUESTION}\nAnn Lee | Parcel Depot | +44 20 7946 0000",
    f"{QUESTION}\n\nDe\xa0: Shop\nÀ\xa0: Ann <a@x.example>;\nBo <b@x.example>\nObjet\xa0: Colis\n\n{EARLIER}",
    f"{QUESTION} {HEADERS.replace(chr(10), ' ')} {EARLIER}",
    f"{QUESTION}\n\n------------\n\nShop, Mar 2, 2026, 09:14 UTC\n\n{EARLIER}",
    f"{QUESTION}\n\n---- On Mon, 02 Mar 2026 09:14 Shop wrote ----\n{EARLIER}",
    f"{QUESTION}\n\n{ATTRIBUTION} \n> {EARLIER}",
    f'<span style="color: red">{QUESTION}<img src="depot.png"></span>',
]


@pytest.mark.parametrize("text", DRESSED)
def test_only_the_authors_words_count(text):
    assert text_parts(text).counted.split() == QUESTION.split()


@pytest.mark.parametrize("kind", [MarginNB, MultinomialNB, BernoulliNB])
def test_the_library_predicts_the_same_however_a_text_is_dressed(kind):
    model = kind().fit([QUESTION, EARLIER], ["billing", "delivery"])
    for predicted in model.predict_proba_many(DRESSED):
        assert predicted == pytest.approx(model.predict_proba_one(QUESTION))


@pytest.mark.parametrize(
    "text",
    [
        "if a<b and c>d then x",
        "List<String> names = new ArrayList<>(); std::vector<int> v;",
        "Write to <help@shop.example> when 3 < x > 1 <3",
        "Why does <div>hello</div> not centre, and is <br> allowed?",
        "It fails on `<p>one</p>`\n```\n<div>two</div>\n```",
        "<config><retries>3</retries></config>",
        "See https://shop.example/?a=1&copy=2 at AT&T",
        ">>> import streamnb\nfails here",
        "The limit is\n> 5000 a day",
        "My ticket:\nFrom: London\nTo: Paris\nDate: 3 May\nCan I change it?",
        "From: ann@example.com\nTo: Shop\nSubject: Invoice\n\nIt is too high.",
        "On 3 May the bank wrote:\nyour card is blocked",
        "Hello,\nThanks\nmy card is lost",
        "The card came.\nThanks!\nBut the PIN hasn't.",
        "I got the card.\nThanks!\nUnfortunately, it is declined.",
        "Got it.\nThanks, Tom.\nMy card is still blocked",
        "Name\nAnn Lee\nEmail\nann@example.com\nMessage\nmy card is blocked",
        "The app crashes.\nSteps To Reproduce\nopen https://shop.example",
        "HELP\nMY CARD WAS STOLEN\nCALL ME ON +44 7700 900123",
        "समस्या\nमेरा कार्ड\na@example.com",
        "It was\nSent from my savings account on Monday\nDisclaimer: I am not technical.",
        "It fails.\nThis message says the file is confidential.",
        "This is slow\n--\nSELECT 1;",
        "Hello. On 3 March at 10:30 your agent wrote: refund sent. Where is it?",
        "From the portal\nFrom: Ann Lee\nDate: 2026-03-02\nSubject: Card\n\nIt is blocked.",
    ],
)
def test_prose_code_and_maths_stay_as_they_are(text):
    assert text_parts(text) == (text, "", "")


@pytest.mark.parametrize("text", [f"> {EARLIER}", f"\n{ATTRIBUTION}\n> {EARLIER}", f"?\n-- \n{EARLIER}"])
def test_a_text_with_nothing_else_keeps_its_quotes_or_its_signature(text):
    assert EARLIER in text_parts(text).own


@pytest.mark.parametrize(
    "texts",
    [
        [f"Yours?\n\nThanks,\nBob\n\n---------- Forwarded message ---------\n{HEADERS}\n\n{QUESTION}\n-- \nAnn"],
        ["Yours?\n\nBegin forwarded message:\n\n" + textwrap.indent(f"{HEADERS}\n\n{QUESTION}", "> ")],
        ["FW: Yours?", f"Thanks,\nBob\n\n{HEADERS}\n\n{QUESTION}"],
        ["Yours?", f"{HEADERS}\n\n{QUESTION}"],
        ["Yours?", f"Dear Support,\n\n{QUESTION}\n\nAnn\nann@example.com"],
        [f"Yours?\n<p>hello</p>\nfails when a<b and c>d. {QUESTION}"],
        [f"Yours?\n<div class=x>\n<script>\n{QUESTION}"],
        [f"Yours? It says:\n> {QUESTION}"],
    ],
)
def test_the_question_counts_when_it_is_forwarded_pasted_or_below_a_subject(texts):
    counted = text_parts(join_texts(texts)).counted
    assert "Yours?" in counted and QUESTION in counted


def test_a_postscript_and_an_excerpt_that_is_answered_count():
    assert "PIN" in text_parts(f"{QUESTION}\n\nRegards,\nAnn\n\nP.S. I need a PIN too").own
    assert text_parts("It says\n> payment refused\nWhy?") == ("It says\nWhy?", "> payment refused", "")


def test_one_fields_signature_does_not_take_in_the_next_field():
    assert text_parts(join_texts([f"{QUESTION}\n-- \nAnn", "<p>Invoice</p>"])).own == f"{QUESTION}\nInvoice"


@pytest.mark.parametrize(
    ("taught", "asked"),
    [
        ("ıslak çanta iade", "ISLAK ÇANTA İADE"),
        ("παραγγελίας χρέωση", "ΠΑΡΑΓΓΕΛΙΑΣ ΧΡΕΩΣΗ"),
        ("fuß gruß", "FUSS GRUSS"),
        ("office file", "ｏﬃｃｅ ﬁle"),
        ("كتب درس", "كَتَبَ دَرْس"),
        ("שלום", "שָׁלוֹם"),
        ("замок ещё", "замо\u0301к еще"),
        ("rechnung", "Rech\u00adnung"),
        ("카드 고양이 돈", "카드가 고양이는 돈이"),
        ("🔥 👍 🇩🇪 🇫🇷", "🔥👍🏽🔥🇩🇪🇫🇷"),
    ],
)
@pytest.mark.parametrize("kind", [MarginNB, MultinomialNB])
def test_spellings_of_one_word_match(kind, taught, asked):
    assert set(folded_words(taught).split()) == set(folded_words(asked).lower().split())
    model = kind().fit([taught, "something else", "another thing"], ["same", "other", "other"])
    assert model.predict_one(asked) == "same"


def test_accents_that_make_another_word_stay():
    assert folded_words("año côte й が") == "año côte й が"
