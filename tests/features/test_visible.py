"""The extractor phrases/2 counts what a mail's recipient sees."""

import base64
import random
from encodings.aliases import aliases

import pytest

from streamnb.features.extractors import EXTRACTORS
from streamnb.reading.decoding import decode_text
from streamnb.reading.mail.parsed import ParsedMail
from tests.pages import COSTLY_PAGES, newsletter_page
from tests.support import forwarded, mail

PHRASES = EXTRACTORS["phrases/2"]


def names(raw):
    parsed = ParsedMail(raw)
    named = PHRASES.names(parsed)
    return {named[key] for key in PHRASES.extract([parsed]).keys.tolist()}


def typed(kind, body, more=b""):
    return b"From: a@example.com\nContent-Type: %b\n%b\n%b" % (
        kind,
        more,
        body if isinstance(body, bytes) else body.encode(),
    )


def page(markup):
    return names(typed(b"text/html; charset=utf-8", markup))


@pytest.mark.parametrize(
    "hidden",
    [
        '<div style="display: none !important">filler</div>',
        "<p hidden>filler<p>",
        '<span style="font-size:0px"><b>filler</b></span>',
        '<div style="max-height:0;overflow:hidden">filler</div>',
        '<i style="opacity:0.01">filler</i>',
        '<div style="position:absolute;left:-9999px">filler</div>',
        "<font color=#FEFEFE>filler</font>",
        *(
            f'<b style="{style}">filler</b>'
            for style in (
                "color:snow",
                "color:red;background:red no-repeat",
                "color:#00000000",
                "color:hsl(0, 0%, 100%)",
                "color:rgb( 255, 255, 255 )",
                "display:/**/none",
                "display&#58;none",
                "display:block;height:0;overflow-y:hidden",
                "DISPLAY:\\6e one",
                "color:rgb(255 255 255 / 90%)",
                "display:none!important;display:block",
                "font:bold 0/0 a",
            )
        ),
        "<style>.b{display:block}.a{display:none}</style><p class='a b'>filler</p>",
        '<table bgcolor="#102030"><td style="color:rgb(16, 32, 50)">filler</table>',
        "<style>div.a > p + p b { color: white }</style><div class=a><p></p> <p><i><b>filler</b></i></div>",
        "<style>[lang=x] { display: none }</style><p lang=x>filler</p>",
        "<p><font color=white></p><p>filler</font>",
        "<table hidden><tr><td>filler</td></tr><p>",
        "<dialog>filler</dialog>",
        "<style>p.x, .y { visibility: hidden }</style><p class='a x'>filler</p>",
    ],
)
def test_hidden_text_is_evidence_but_no_words(hidden):
    found = page(f"{hidden}pitch")
    assert ("filler" in found, "pitch" in found, "trick: hidden-text" in found) == (False, True, True)


@pytest.mark.parametrize(
    "markup",
    [
        '<td style="font-size:0"><div style="font-size:14px">pitch</div></td>',
        '<table><td bgcolor="navy"><span style="color:#fff">pitch</span></td>',
        "<style>@media (max-width: 400px) { .a { display: none } }</style><p class=a>pitch</p>",
        '<p style="display:none">filler<div>pitch</div>',
        '<style>.a td{background:#000}</style><table class=a><td style="color:#fff">pitch',
        '<style>.c p{font-size:14px}</style><div class=c style="font-size:0"><p>pitch',
        '<p style="background-image:none;background-color:#000;color:#fff">pitch',
        '<p style="background:transparent;background-color:#036;color:#fff">pitch',
        "<style>.m{display:none}@media screen{.m{display:block}}</style><p class=m>pitch",
        "<style media=print>div{display:none}</style><div>pitch",
        '<style>.x{display:block!important}</style><p class=x style="display:none">pitch',
        "<style>*{color:#fff}</style><body bgcolor=black>pitch",
        "<style>span.x{display:none}</style><div class=x>pitch",
        "<div bgcolor=black>pitch",
        "<style>body{background:#000}p{color:#fff}</style><p>pitch",
        "<div color=white text=white>pitch",
        '<p style="left:-9999px;/*;display:none;*/">pitch',
        "<table><td><span hidden>filler<td>pitch",
        "<p><span hidden>filler<p>pitch",
        "<title-bar>pitch</title-bar>",
        "<math><style/></math>pitch",
        "<xmp><!--</xmp>pitch",
        "<frameset>pitch",
        "<dialog open>pitch",
        "<tr hidden>pitch",
        "pi<td>tch",
        "pi<div style='display:inline'>tc</div>h",
        "<b style='display:block'>one</b>pitch<p>two",
        "<!--[if gte mso 9]><xml>x</xml><b>pitch</b><![endif]-->",
        "<!--[if mso]><div hidden><![endif]-->pitch",
        '<b style="height:0;overflow:hidden">pitch</b>',
        '<div style="max-width:5%;overflow:hidden">pitch</div>',
        '<div style="background:top left #111;color:#fff">pitch</div>',
        """<p style='content:"a;display:none;b"'>pitch""",
        '<p style="x:url(;display:none;)">pitch',
        '<p style="color:var(--x);font-size:calc(0px + 1em)">pitch',
        "<style>.a b{display:none}</style><p class=a></p><b>pitch",
        "<style>b, :nothing{display:none}</style><b>pitch",
        "<style>b:not(.x){display:block!important}</style><b style='display:none'>pitch",
        f"<style>{'a{color:red}' * 20_000}b{{display:block!important}}</style><b style='display:none'>pitch",
        ";base64, pitch",
        '<p style="color:color()">pitch',
        "<style>.\\d800{display:none}</style>pitch",
        '<p style="color:#16a34a;background:rgba(22,163,74,.2)">pitch',
        '<table><td bgcolor="#003366" style="background:undefined;color:#fff">pitch',
        '<meta name="color-scheme" content="dark"><p style="color:#fff">pitch',
        '<p style="position:absolute;color:#fff">pitch',
        '<p style="color:#fff;text-shadow:0 0 2px #000">pitch',
        '<p style="opacity:0;animation:fade 1s forwards">pitch',
        '<p style="height:0;padding-bottom:56%;overflow:hidden">pitch',
        '<p style="height:-1px;overflow:hidden">pitch',
        '<p style="margin-left:-9999px;margin:0">pitch',
        '<p style="font:large/1px Arial">pitch',
        '<div style="font-size:2px"><p style="font-size:8em">pitch',
        "<style>html{font-size:100px}p{font-size:.16rem}</style><p>pitch",
        *(f"<style>{wrong}{{display:none}}</style><p>pitch" for wrong in ("p,", "p >", "> p", "p,#1a", "body > > p")),
        "<style>p{display:none;@media screen{display:block}}</style><p>pitch",
        "<!--[if mso]><style>p{display:block!important}</style><![endif]--><p hidden>pitch",
        "<style>u + .body p{display:block!important}</style><p hidden>pitch",
        "<style>span:hover{display:inline}</style>p<span>it</span>ch",
        f'<img src="data:image/png;base64,{"A" * 2**21}"><!--{"x" * 2**21}-->pitch',
        "ꓑitch",
        "pi<b></b>t<x>c</x><!-- c -->h",
        'pit<div style="display:none">filler</div>ch',
        '<a title="a > b" href = "//x">pitch</a>',
        '<img alt="Pitch">',
        "p&#105;t&#8203;c&shy;h",
        "ｐ𝐢ᴛⓒ🅗",
        "рitсh",
        "p\u0336i\u0336tch",
        "&zwnj;&nbsp;" * 20_000 + "pitch",
        "<div>" * 5000 + "pitch",
        "&#" + "0" * 5000 + "112;itch",
    ],
    ids=lambda markup: ascii(markup[:40]),
)
def test_what_is_seen_counts(markup):
    assert "pitch" in page(markup)


@pytest.mark.parametrize("text", ["а роса упала на орех", "και ο ήλιος ανατέλλει ορατό", "hello сор world", "5 kω"])
def test_real_russian_and_greek_stay_as_they_are(text):
    assert set(text.split()) <= names(typed(b"text/plain", text))


def test_latin_letters_in_russian_words_are_folded_to_russian():
    assert {"заберите", "приз"} <= names(typed(b"text/plain", "зaбepитe пpиз"))


BASE64 = base64.encodebytes("grüße aus köln".encode())


@pytest.mark.parametrize(
    ("raw", "word"),
    [
        (typed(b"text/plain", "grüße"), "grüße"),
        (typed(b"text/html", b'<meta charset="koi8-r">' + "приз".encode("koi8-r")), "приз"),
        ("Subject: grüße\n\n".encode(), "subject: grüße"),
        (b"Subject: gr\xfc\xdfe\nContent-Type: text/plain; charset=iso-8859-1\n\n", "subject: grüße"),
        (b"Subject: =?utf-8?b?Z3LD?=\n =?utf-8?b?vMOfZQ==?=\n\n", "subject: grüße"),
        (b"From: =?utf-8?q?J=C3=BCrgen?= <j@example.com>\n\n", "from name: jürgen"),
        (typed(b"text/plain; charset=cp932", "髙橋".encode("cp932")), "髙橋"),
        (typed(b"text/plain; charset=CP936", "镕基".encode("gbk")), "镕基"),
        (typed(b'text/plain; charset="ks_c_5601-1987"', "똠방".encode("cp949")), "똠방"),
        (typed(b"text/plain; charset=windows-874", "สว".encode("cp874")), "สว"),
        (typed(b"text/plain; charset=punycode", "plain"), "plain"),
        (typed(b"text/plain", BASE64, b"Content-Transfer-Encoding:\n (very) BASE64 (sure)\n"), "köln"),
        (
            typed(
                b"text/plain", BASE64.replace(b"=", b"") + b"-- \nlist footer", b"Content-Transfer-Encoding: base64\n"
            ),
            "köln",
        ),
        (b"Subject: =?iso-2022-jp-2?q?=1B.J=1BNa?= prize\n\n", "subject: prize"),
        (typed(b"text/plain; charset=gb_2312-80", "镕基".encode("gbk")), "镕基"),
        (typed(b"text/plain", "pri= \nze", b"Content-Transfer-Encoding: quoted-printable\n"), "prize"),
        (typed(b"text/plain", b" Z3LDvMOf\n ZSBhdXMg\n a8O2bG4=", b"Content-Transfer-Encoding: base64\n"), "köln"),
        (typed(b"text/plain; format=flowed; delsp=yes", "pri \nze"), "prize"),
        (typed(b"application/xhtml+xml", "<b>pri</b>ze"), "prize"),
        (typed(b'multipart/mixed; boundary="a\n b"', "--a b\nContent-Type: text/html\n\npri<b>ze"), "prize"),
        (b"Subject: hello\nprize inside\n", "prize"),
        (typed(b"multipart/mixed; boundary=missing", "readable"), "readable"),
        (
            typed(b"multipart/mixed; boundary=b", b"--b\nContent-Type: image/png\n\n%b\n--b\n\nafter" % (b"A" * 9**7)),
            "after",
        ),
        (typed(b"text/calendar", "BEGIN:VEVENT\nSUMMARY;LANGUAGE=en:big pri\n ze\nEND:VEVENT"), "prize"),
        (typed(b"application/pdf; name*0*=utf-8''gr%C3%BC; name*1*=n.pdf", ""), "attachment: grün"),
        (forwarded(mail("inner words")), "inner"),
        (b"X-Blob: %b\n" % (b"a" * 500) * 1000 + mail(""), "from domain: example.com"),
        (typed(b"text/html", '<a href = "https://u@click.shop.example/x?token">'), "link: shop.example"),
        (b"Authentication-Results: mx; spf=fail; dmarc=pass\n\n", "authentication: spf=fail"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_valid_mail_is_decoded(raw, word):
    assert word in names(raw) & names(raw.replace(b"\n", b"\r\n"))


def test_a_link_counts_by_its_host_alone():
    assert not {"token", "path"} & names(mail("see https://shop.example/path?token=1 now"))


def test_what_delivery_and_other_filters_add_is_no_feature():
    added = "X-Spam-Flag: YES\nDelivered-To: b\nX-Mozilla-Status: 0001\nDate: today\n"
    assert names(mail("text", "[SPAM] hello", added)) == names(mail("text"))


def test_the_end_of_a_very_long_text_counts_and_its_features_are_bounded():
    found = names(mail("".join(chr(0x4E00 + number * number % 20_011) for number in range(300_000)) + " pitch"))
    assert "pitch" in found and len(found) <= 15_000


def test_any_bytes_can_be_read_in_any_charset():
    chance = random.Random(0)
    pieces = [b"\x1b", b"$", b"(", b".", b"N", b"J", b"A", b"B", b"\x0e", b"+", b"~{", b"\xff", b"\x81", b"\xd8", b"a"]
    for charset in sorted(set(aliases.values())):
        for _ in range(100):
            assert decode_text(b"".join(chance.choices(pieces, k=30)) + b"   ", charset).encode()


@pytest.mark.parametrize("tag", ["noembed", "iframe", "template", "title", "script", "datalist", "!--[if false]"])
def test_what_no_program_shows_does_not_count(tag):
    ending = "<![endif]-->" if "!" in tag else f"</{tag}>"
    assert page(f"<{tag}>filler{ending}pitch") & {"filler", "pitch"} == {"pitch"}


@pytest.mark.parametrize("name", COSTLY_PAGES)
def test_a_page_that_would_take_long_is_not_given_to_the_parser_and_its_text_counts(name):
    assert {"pitch", "trick: unusual-markup"} <= page(f"<p>pitch</p>{COSTLY_PAGES[name]()}")


def test_a_large_newsletter_is_read_with_its_styles():
    found = page(newsletter_page(100) + "<p class=preview>filler")
    assert "filler" not in found and "trick: unusual-markup" not in found and "story99" in found
