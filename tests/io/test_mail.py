"""Messages and mailboxes are read as their reader sees them, and train a filter."""

import base64
import gzip
import mailbox
import shutil
import warnings
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import tallybayes as tb
from tallybayes.io.mail import read_mail
from tests.support.paths import MAIL, ROOT
from tests.support.processes import rows

HEAD = b"From: shop@example.com\nSubject: hello\n"
PARTS = HEAD + b'Content-Type: multipart/%s; boundary="b"\n\n--b\n\nplain\n--b\n%s\n\n<p>rich</p>\n--b--\n'


@pytest.mark.parametrize(
    ("content", "field", "expected"),
    [
        (b"Subject: =?utf-8?q?caf=C3=A9?= au\n =?iso-8859-1?q?lait_=E9?=\n\n", "subject", "café au lait é"),
        ("Subject: Grüße aus München\n\n".encode(), "subject", "Grüße aus München"),
        ("Subject: Grüße 免 =?utf-8?b?0L/RgNC40Lc=?=\n\n".encode(), "subject", "Grüße 免 приз"),
        (HEAD + "Content-Type: text/plain; charset=latin1\n\nприз".encode(), "text", "приз"),
        (
            HEAD + "Content-Type: text/plain; charset=latin1\n\nun café à Noël".encode("latin1"),
            "text",
            "un café à Noël",
        ),
        (HEAD + b"Content-Transfer-Encoding: base64\n\n" + base64.b64encode(b"winner now")[:-3], "text", "winner no"),
        (
            HEAD + b'Content-Type: text/html\n\nw<div style="display: none"><div>a</div>b</div>in<img hidden>s',
            "text",
            "wins",
        ),
        (b"Subject: =?nonsense?q?offer?=\n\n", "subject", "offer"),
        (b"Subject: =?utf-8?b?a?= offer\n\n", "subject", "=?utf-8?b?a?= offer"),
        (HEAD + b"\nnul\0and\x1bescape", "text", "nul\0and\x1bescape"),
        (HEAD + b"Content-Type: text/plain; charset=hex\n\nwords", "text", "words"),
        (HEAD + "Content-Type: text/plain; charset=us-ascii\n\nnaïve café".encode(), "text", "naïve café"),
        (HEAD + "Content-Type: text/plain; charset=gb2312\n\n免費".encode("gbk"), "text", "免費"),
        (HEAD + b"Content-Type: text/plain; format=flowed; DelSp=Yes\n\nwo \nrd  \ntwo", "text", "word two"),
        (HEAD + b"Content-Transfer-Encoding: base64\n\n" + base64.b64encode(b"hidden"), "text", "hidden"),
        (HEAD + b"Content-Transfer-Encoding: quoted-printable\n\nsoft=\nbreak", "text", "softbreak"),
        (
            HEAD
            + b"Content-Type: text/html\n\n<style>p{}</style><![odd]>vi<b>ag</b><!--x-->ra<br>R&amp;D<table><td>cell",
            "text",
            "viagra R&D cell",
        ),
        (PARTS % (b"alternative", b"Content-Type: text/html"), "text", "rich"),
        (PARTS % (b"mixed", b"Content-Type: text/html"), "text", "plain\nrich"),
        (PARTS % (b"mixed", b"Content-Type: image/png"), "text", "plain"),
        (PARTS % (b"mixed", b"Content-Disposition: attachment"), "text", "plain"),
        (HEAD + b"Content-Type: multipart/mixed; boundary=lost\n\nstill here", "text", "still here"),
        (PARTS % (b"alternative", b"Content-Type: text/calendar"), "text", "plain"),
        (PARTS % (b"alternative", b"Content-Type: text/x-amp-html"), "text", "plain"),
        (HEAD + b"Content-Type: text/markdown\n\n# only this", "text", "# only this"),
        (PARTS % (b"mixed", b"Content-Type: message/rfc822\nContent-Disposition: attachment"), "text", "plain"),
        ("Subject: Счёт\nContent-Type: text/plain; charset=koi8-r\n\n".encode("koi8-r"), "subject", "Счёт"),
        (HEAD + "\nお支払いをお願いします".encode("iso-2022-jp"), "text", "お支払いをお願いします"),
        (b"Subject: C:\\users\\new =?utf-8?q?caf=C3=A9?= x\n\n", "subject", "C:\\users\\new café x"),
        (b"Subject: =?utf-8?q?=C3?= =?utf-8?q?=A9?=\n\n", "subject", "é"),
        (HEAD + b"Content-Transfer-Encoding: base64\n\nbHVu\nY2g/\n____\nThe list, and its rules\n", "text", "lunch?"),
    ],
)
def test_a_message_as_its_reader_sees_it(content, field, expected):
    assert getattr(read_mail(content), field) == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<p style="display:none">unseen<p>seen', "seen"),
        ("<ul><li hidden>unseen<li>seen</ul><table><tr><td hidden>unseen<td>too</table>", "seen too"),
        ("<section>one</section><section>two</section>th<odd>re</odd>e", "one two three"),
        (
            '<div style="FONT-SIZE: 0px !important">un<b style="font-size:2em">seen</b><p style="font-size:9px">seen',
            "seen",
        ),
        ('<div style="visibility:hidden">unseen<b style="visibility:visible">seen', "seen"),
        ('<font color="#FFF">unseen</font><table bgcolor="navy"><td style="color:white">seen', "seen"),
        ("<style>/* x */ .a, #b {display: none} ::odd( {color: red}</style><p class=a>un<p id=b>seen<p>seen", "seen"),
        (
            "<style>@media (max-width: 9px) {.a {display: none}} .b {opacity: 0}</style><p class=a>seen<p class=b>un",
            "seen",
        ),
        ('<div style="font-size:0">un<font size=3>seen</font></div><p style="font-size:1px">unseen', "seen"),
        ('<p style="max-height:0;overflow:hidden">un<p style="height:0">seen<p style="color:transparent">un', "seen"),
        ('<p style="position:absolute;left:-9999px">unseen<p style="left:-9999px">seen', "seen"),
        ('<p style="opacity:0.5;font-size:0.9rem">seen', "seen"),
    ],
)
def test_html_as_a_browser_shows_it(html, expected):
    assert read_mail(HEAD + b"Content-Type: text/html\n\n" + html.encode()).text == expected


def test_html_is_read_up_to_a_limit_of_tags(monkeypatch):
    monkeypatch.setattr("tallybayes.io.visible_text.MAX_HTML_TAGS", 2)
    assert read_mail(HEAD + b"Content-Type: text/html\n\n<p>one<p>two<p>three").text == "one two"


@pytest.mark.parametrize("start", [b"\n", b"\xef\xbb\xbf", b"\xef\xbb\xbf\r\n"])
def test_a_mailbox_may_start_with_a_mark_or_a_blank_line(start, tmp_path):
    for label in ("ham", "spam"):
        (tmp_path / f"{label}.mbox").write_bytes(start + (MAIL / f"{label}.mbox").read_bytes())
    assert tb.read_table(tmp_path).collect().equals(tb.read_table(MAIL).collect())


def test_apple_mail_is_read_and_outlook_is_named(tmp_path):
    message = HEAD + b"\nlunch at noon"
    (tmp_path / "1.emlx").write_bytes(b"%d   \n%s<?xml?><plist/>" % (len(message), message))
    assert tb.read_table(tmp_path / "1.emlx").collect()["subject", "text"].rows() == [("hello", "lunch at noon")]
    (tmp_path / "2.msg").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600))
    for path in (tmp_path / "2.msg", tmp_path):
        with pytest.raises(ValueError, match=r"2.msg is in Outlook's.*\.eml"):
            tb.read_table(path)


def test_a_model_may_lie_in_its_folder_but_not_over_a_mailbox(cli):
    shutil.copytree(MAIL, "mail")
    assert "would be lost" in cli("train", "mail", "-o", "mail/ham.mbox", fails=True)
    for _ in range(2):
        assert "60 rows" in cli("train", "mail", "-o", "mail/m.tb", "--keep-rows")


def test_parts_that_nest_without_end_still_give_their_text():
    assert "bottom" in read_mail(HEAD + b"Content-Type: message/rfc822\n\n" * 2000 + b"\nbottom").text


@settings(max_examples=50)
@given(st.binary(max_size=20), st.integers(0, 130))
def test_damage_never_stops_the_reading(noise, place):
    whole = PARTS % (b"mixed", b"Content-Type: text/html; charset=utf-7")
    assert all(isinstance(cell.encode(), bytes) for cell in read_mail(whole[:place] + noise + whole[place:]))


def test_every_kind_of_mailbox_gives_the_same_rows(tmp_path):
    for label in ("ham", "spam"):
        for kind in ("maildir", "files", "packed"):
            (tmp_path / kind).mkdir(exist_ok=True)
        maildir = mailbox.Maildir(tmp_path / "maildir" / label)
        (tmp_path / "maildir" / label / "dovecot-uidlist").write_text("3 V1 N2")
        (tmp_path / "maildir" / label / "tmp" / "half").write_bytes(HEAD)
        (tmp_path / "files" / label).mkdir()
        for number, message in enumerate(box := mailbox.mbox(MAIL / f"{label}.mbox")):
            maildir.add(message)
            (tmp_path / "files" / label / f"{number}.abc").write_bytes(message.as_bytes())
        box.close()
        (tmp_path / "packed" / f"{label}.mbox.gz").write_bytes(gzip.compress((MAIL / f"{label}.mbox").read_bytes()))
    expected = tb.read_table(MAIL).collect()
    assert expected["label"].to_list() == ["ham"] * 30 + ["spam"] * 30
    assert expected["id"][31] == "spam.mbox#2"
    for folder in tmp_path.iterdir():
        assert (
            tb.read_table(folder).collect().drop("id").sort("message_id").equals(expected.drop("id").sort("message_id"))
        )
    assert tb.read_table(tmp_path / "maildir" / "ham").collect()["label"].null_count() == 30


def test_a_body_line_that_starts_with_from_is_no_new_message(tmp_path):
    (tmp_path / "box").write_bytes((b"From - now\n" + HEAD + b"\nHi\n\nFrom here on\nNote: goes\n\n") * 2)
    assert [text.split() for text in tb.read_table(tmp_path / "box").collect()["text"]] == [
        ["Hi", "From", "here", "on", "Note:", "goes"]
    ] * 2


def test_a_filter_from_a_folder_with_damaged_messages(cli):
    shutil.copytree(MAIL, "mail")
    Path("mail/spam").mkdir()
    Path("mail/spam/1").write_bytes(HEAD + b"\nwin\0\x01\x02\xff money")
    Path("mail/spam/2").write_bytes(bytes(range(256)))
    assert "62 rows" in cli("train", "mail", "--target", "label", "-o", "m.tb")
    assert tb.load("m.tb").columns_ == dict.fromkeys(["subject", "sender", "text"], "text")
    answers = rows(cli("predict", "m.tb", "mail", "--keep", "subject"))
    assert {"spam/1", "ham.mbox#30"} < {row["id"] for row in answers}
    assert list(answers[0])[:4] == ["id", "message_id", "subject", "prediction"]
    assert "has no labels" in cli("update", "m.tb", ROOT / "examples" / "offer.eml", fails=True)
    cli("update", "m.tb", MAIL / "ham.mbox", "--label", "news")
    assert tb.load("m.tb").class_count_.tolist() == [30, 30, 32]


def test_a_reason_for_mail_is_one_word_under_a_short_name():
    answers = tb.predict(tb.train(MAIL, "label").model, MAIL / "spam.mbox", reasons=1)
    assert answers["reason_1"].str.starts_with("text: ").all()


def test_a_model_of_mail_scores_plain_text_without_alarm(tmp_path):
    model, texts = tb.train(MAIL).model, ["claim your prize"] * 6
    (tmp_path / "t.csv").write_text("\n".join(["text", *texts]))
    with warnings.catch_warnings(action="error"):
        assert_allclose(tb.predict(model, tmp_path / "t.csv")["p_spam"], model.predict_proba(texts)[:, 1])


@pytest.mark.parametrize("ending", [b"\r\n", b"\r"])
def test_a_mailbox_with_other_line_ends(ending, tmp_path):
    (tmp_path / "box").write_bytes((MAIL / "ham.mbox").read_bytes().replace(b"\n", ending))
    found, expected = (tb.read_table(path).collect() for path in (tmp_path / "box", MAIL / "ham.mbox"))
    assert found["subject"].equals(expected["subject"])
    assert [text.split() for text in found["text"]] == [text.split() for text in expected["text"]]


@pytest.mark.parametrize(("name", "title"), [("t.txt", "To: 31 May"), ("t.csv", "To: office@example.org")])
def test_a_table_under_a_title_like_headers_is_no_mail(name, title, tmp_path):
    (tmp_path / name).write_text(f"From: 1 May\n{title}\n\nsize,colour,y\n" + "1,red,a\n2,blue,b\n" * 5)
    assert tb.read_table(tmp_path / name).collect().shape == (10, 3)
