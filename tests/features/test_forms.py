"""Mail comes in many forms, and links come in wrappers. Each counts as its recipient would see it."""

import base64
import binascii
import subprocess
from urllib.parse import quote

import pytest

from streamnb.reading.mail.parsed import ParsedMail
from tests.features.test_visible import names, page, typed
from tests.support import mail, program, self_signed

ENCODED = b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(b"a fine prize")


def uuencoded(name, data):
    lines = b"".join(binascii.b2a_uu(data[at : at + 45], backtick=True) for at in range(0, len(data), 45))
    return b"begin 644 %b\n%b`\nend\n" % (name, lines)


@pytest.mark.parametrize(
    ("declared", "boundary"),
    [
        (b"boundary*2=c; boundary*0=a; boundary*1=b", b"abc"),
        (b"boundary*1*=%62; boundary*0*=us-ascii''a", b"ab"),
        (b"; ".join(b"boundary*%d=%d" % (n, n) for n in range(11, -1, -1)), b"01234567891011"),
        (rb'boundary="a\"b\\"; x=y', b'a"b\\'),
        (rb'boundary="a\b"', b"ab"),
        (b"boundary=(one) ab (two)", b"ab"),
        (b"boundary=a(b)", b"a(b)"),
    ],
)
def test_a_boundary_is_read_as_the_standard_says(declared, boundary):
    assert "prize" in names(typed(b"multipart/mixed; " + declared, b"--%b\n%b--%b--\n" % (boundary, ENCODED, boundary)))


@pytest.mark.parametrize("line_end", [b"\r", b"\r\r\n"])
def test_other_line_ends_give_the_same_features(line_end):
    raw = typed(b"multipart/mixed; boundary=b", b"--b\n%b--b--\n" % ENCODED)
    assert names(raw.replace(b"\n", line_end)) == names(raw)


@pytest.mark.parametrize("encoding", [b"x-uuencode", b"UUENCODE", b"x-uue", b"7bit"])
def test_uuencoded_text_is_read(encoding):
    body = uuencoded(b"note.txt", b"word " * 30 + b"prize")
    assert "prize" in names(typed(b"text/plain", body, b"Content-Transfer-Encoding: %b\n" % encoding))


def test_a_uuencoded_file_in_a_text_counts_as_an_attachment():
    raw = typed(b"text/plain", b"before\n%bafter" % uuencoded(b"tool.exe", bytes(range(256))))
    assert ParsedMail(raw).visible.body.split() == ["before", "after"] and "attachment: .exe" in names(raw)


@pytest.mark.parametrize("flags", [[], ["-stream"]], ids=["whole", "in chunks"])
def test_the_mail_inside_an_opaque_signature_is_read(tmp_path, flags):
    certificate, key = self_signed(tmp_path)
    inner = b"Content-Type: text/html\n\n" + b"<p>word</p>\n" * 1000 + b"pri<b>ze</b>"
    command = [program("openssl", "openssl"), "cms", "-sign", "-nodetach", "-signer", certificate, "-inkey", key]
    signed = subprocess.run([*command, *flags], input=inner, capture_output=True, check=True).stdout
    assert b"prize" not in signed and "prize" in names(signed)


def test_pgp_armour_is_no_text_but_cannot_hide_any():
    block = "-----BEGIN PGP SIGNATURE-----\nVersion: Tool 2\n\n{}\nQUJD\n=abcd\n-----END PGP SIGNATURE-----\n"
    signed = "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\nsee you\n" + block.format("Ab+/" * 16)
    assert ParsedMail(mail(signed)).visible.body.split() == ["see", "you"]
    assert "prize" in names(mail(block.format("claim your prize")))


TARGET = "https://www.prize.example/a?b=c"
SAFE_LINK = f"https://nam02.safelinks.protection.outlook.com/?data=1&url={quote(TARGET, safe='')}&reserved=0"


@pytest.mark.parametrize(
    ("link", "domain"),
    [
        (SAFE_LINK, "prize.example"),
        (f"https://www.google.co.uk/url?sa=t&q={quote(SAFE_LINK, safe='')}", "prize.example"),
        ("https://google.com/amp/s/prize.example/a", "prize.example"),
        (f"https://l.facebook.com/l.php?u={quote(TARGET)}", "prize.example"),
        ("https://urldefense.proofpoint.com/v2/url?u=https-3A__big-2Dprize.example_a&d=x", "big-prize.example"),
        ("https://urldefense.com/v3/__https://prize.example__;!!abc$", "prize.example"),
        (f"https://linkprotect.cudasvc.com/url?a={quote(TARGET)}&c=E", "prize.example"),
        ("https://prize.example/url?q=https://bank.example", "prize.example"),
        ("https://safelinks.protection.outlook.com.prize.example/?url=https://bank.example", "prize.example"),
        ("https://www.google.com/search?q=https://bank.example", "google.com"),
        ("https://bank.example@a@prize.example/", "prize.example"),
        ("https://prize.example\\@bank.example/", "prize.example"),
        ("HTTPS://%70rize.Example./", "prize.example"),
        ("https://www.xn--mnchen-3ya.example/", "münchen.example"),
        ("https://MÜNCHEN.example/", "münchen.example"),
        ("https://bаnk.example/", "bаnk.example"),
        ("https://bank.example!.prize.example/", "prize.example"),
        ("https://bank.example\ufe0f.prize.example/", "prize.example"),
        (f"https://bank.example:{'x' * 5000}@prize.example/", "prize.example"),
        ("https://google.top/url?q=https://bank.example", "google.top"),
        ("https://www.google.com/url?q=/amp/s/prize.example", "prize.example"),
        ("https://उदाहरण.भारत/", "उदाहरण.भारत"),
        ("https://[2001:db8::1]/", "a-numeric-address"),
        ("https://0xc0000201/", "a-numeric-address"),
        ("https://a.shop.co.uk/", "shop.co.uk"),
        ("https://a.school.k12.ma.us/", "school.k12.ma.us"),
        ("https://prize.github.io/", "prize.github.io"),
        ("https://192.0.2.1:8080/", "a-numeric-address"),
    ],
)
def test_a_link_counts_by_its_real_domain(link, domain):
    for found in (page(f'<a href="{link.replace("&", "&amp;")}">here</a>'), names(mail(f"see {link} now"))):
        assert [name for name in found if name.startswith("link: ")] == [f"link: {domain}"]


@pytest.mark.parametrize("text", ["(http://prize.example), then", "请看http://prize.example/a，立即领取then"])
def test_the_text_after_a_link_stays(text):
    assert {"link: prize.example", "then"} <= names(mail(text))


def test_words_between_uuencodes_markers_stay():
    assert "prize" in names(mail("begin 644 a\nBIG PRIZE\nend"))
