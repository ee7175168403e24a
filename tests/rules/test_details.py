"""The details that only redaction looks for. All the texts here are invented."""

import html
import re
import time
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import awkward_text

from ner_app.rules import details, fields
from ner_app.rules.matchers import Match, merged_matches
from ner_app.rules.normalising import NormalisedText


def marked(text):
    """Return a text with «» around each detail, and the labels of those."""
    normalised = NormalisedText(text)
    matches = details.find_details(normalised.text, details.LABELS)
    matches += fields.find_named_values(normalised.text)
    matches = merged_matches(map(normalised.in_original, matches))
    for start, end, *_ in reversed(matches):
        text = f"{text[:start]}«{text[start:end]}»{text[end:]}"
    return text, {match.label for match in matches}


DETAILS = {
    "PHONE": [
        "At 10:30 «020 7946 0958» rang",
        "2024-03-05 «415 555 0132», 05/03/2024 «(415) 555-0132»",
        "Room 12 «415 555 0132», or «2025550143»",
        "It is «020 7946\n0958» or «415-555-\n0132» or «020 7946\n> 0958»",
        "«+49 30 9018\n2055» now",
        "«020 7946 0958»\n12 more came",
        "«+44  20\xa07946\u200b 0958» or «٠٢٠ ٧٩٤٦ ٠٩٥٨»",
        "ring me on«020 7946 0958» or Fax«4155550132», «415-555-0132»thanks",
        "«+43 (0)1 / 515 160 22», «089 / 63 64 80 18» or «+33 (1) 42.68.53.00»",
        "«five five five, oh one nine nine»",
        '{"phone": "«5550199»"}',
    ],
    "EMAIL": [
        "«ada&#64;example.org» «ada%2540example.org» «ada\\u0040example.org»",
        "\x1b[1m«ada\x1b[0m@example.org» and «ada@\nexample.org»",
        "«r&d!x@example.org», «陈静@example.cn» and «info@例子.中国»",
        "«ada at example dot org» or «ada [at] example.org»",
    ],
    "URL": ["at «https://example.org/a?b[c]=1|2», or «https://example.org/人/静» now"],
    "CARD": ["My card is «4111 1111 1111 1112».", "visa ending in «4242», cvv «123»"],
    "NATIONAL_ID": ["SSN: «000-12-3456»", "my NI number is «qq123456c»", "passport no. «X1234567»"],
    "IBAN": ["IBAN «DE88 3704 0044 0532 0130 00»."],
    "ACCOUNT": [
        "account number «12345678», sort code «12-34-56»",
        "MRN «A1234567», policy «PX-4492»",
    ],
    "BIRTH_DATE": [
        "Kai Lund («1901» in Oslo – 1980) was a baker.",
        "(born «3 May 1950») and («4 June 1901» – 5 July 1980)",
        "She was born in Lyon, France, on «March 2, 1961». It opened on 3 May 1990.",
        "DOB «02/03/1984», born in «1950», date_of_birth=«1984-03-02»",
        "geboren am «3. Mai 1950»; «1950年3月2日»出生",
    ],
    "USER": [
        "Invalid user «oracle» from x\nFailed password for «kjlee» from 999.1.1.1 port 22",
        "Mar  3 10:00:01 host su: session opened for user «cyrus» by «news»(uid=0)",
        "Failed password for invalid user «test9» today",
        "dovecot: imap(«kjlee»): Logged out\nusermod[81]: add '«nancy»' to group 'docker'",
        "logname= uid=0 ruser= user=«kjlee»",
        'x - «kjlee» [10/Oct/2000:13:55:36 -0700] "GET /"',
        "my username is «kj_lee», see /home/«kjlee»/a and C:\\Users\\«nancy»\\b",
    ],
    "SECRET": [
        "my password is «hunter2», and the passphrase was «swordfish».",
        'PIN «4821», DB_PASSWORD=«opensesame» {"secret": "«a b c»"}',
        "Authorization: «Bearer abc123def456»",
        "use «ghp_abcdefghijklmnopqrstuvwxyz0123456789»",
        "or «wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY»",
        "«-----BEGIN RSA PRIVATE KEY-----\nabcd\nefgh\n-----END RSA PRIVATE KEY-----» end",
        "redis://«bob:s3cret»@",
    ],
    "UNREAD": ["Body:\n«" + "QW1pbmEgWXVzdWYg" * 4 + "\nQW1pbmE=»\nend"],
    "ADDRESS": [
        "She lives on «Baker Street».",
        "«8-C Mill Road» or «12 1/2 Elm Street»",
        "«PO-Box No. 52» or «Locked Bag 9»",
        "送到：«成都市 武侯区 科华路9号 锦绣花园二期5幢1203室»，谢谢",
        "We met at «2000 Harbor Way # 12, 3rd floor» at 10 AM.",
        "at «12 Oak\nRoad», she said",
    ],
}


@pytest.mark.parametrize(
    ("label", "expected"), [(label, text) for label, texts in DETAILS.items() for text in texts]
)
def test_a_detail_is_found_whole(label, expected):
    assert marked(re.sub("[«»]", "", expected)) == (expected, {label})


@pytest.mark.parametrize(
    "text",
    [
        "Invoice 020 7946 0958, order number 4155550132, ticket #2025550143",
        "version 10.2.0.1, build 1.2.3.4, at 1700000000004 ms, for $1,200.50",
        "The account was opened in 2019, and the policy costs 1200 a year.",
        "The password is wrong. The user clicked on the user interface.\nUser: hello there",
        "He was born in Lyon. He died on 3 May 1990.",
        "commit 3f2a9c1d4e5b6a7f8091a2b3c4d5e6f708192a3b 550e8400-e29b-41d4-a716-446655440000",
        "AbstractSingletonProxyFactoryBeanImpl, product_name=Widget, max_tokens=4096",
        "Cook, 09/2011 - 02/2014 and 04.2014-11.2020\n090311 141502 Firefox/121.0.0.1",
        "2024-03-05 10:30:45,123 +0000 took 12 345 678 ms",
    ],
)
def test_look_alikes_stay(text):
    assert marked(text) == (text, set())


@pytest.mark.parametrize(
    ("name", "parent", "value", "label"),
    [
        ("Surname", "", "Will", "PER"),
        ("first", "name", "will", "PER"),
        ("Mother's name", "", "Hope", "PER"),
        ("name", "products", "Blue Widget", None),
        ("Company Name", "", "Hope", None),
        ("Surname", "", "N/A", None),
        ("Phone 2 (home)", "", "2025550143", "PHONE"),
        ("work", "phoneNumbers", "555 0199", "PHONE"),
        ("type", "phone", "mobile", None),
        ("phone_verified", "", "2024-01-02", None),
        ("dateOfBirth", "", "1984-03-02", "BIRTH_DATE"),
        ("Address line 1", "", "The Old Mill", "ADDRESS"),
        ("owner", "", "kjlee", "USER"),
        ("customer_id", "", "2025550143", None),
        ("PIN code", "", "4821", "SECRET"),
        ("token", "", "the", None),
        ("Kin", "", "Will", "PER"),
        ("Bank a/c", "", "31926819", "ACCOUNT"),
    ],
)
def test_a_field_speaks_for_its_value(name, parent, value, label):
    field = fields.field_named(name, parent)
    assert (field and fields.label_of_value(field, value)) == label


DISGUISES = [
    lambda letter: letter,
    lambda letter: f"&#{ord(letter)};",
    lambda letter: html.escape(f"&#x{ord(letter):x};"),
    lambda letter: "".join(f"%{byte:02X}" for byte in letter.encode()),
    lambda letter: quote(f"%{ord(letter):02x}") if letter.isascii() else letter,
]


@given(awkward_text, st.lists(st.sampled_from(DISGUISES), min_size=4, max_size=4), awkward_text)
def test_the_map_leads_back_to_the_disguised_word(before, disguises, after):
    letters = [disguise(letter) for disguise, letter in zip(disguises, "qzéx", strict=True)]
    word = "\u200b\x1b[0m".join(letters)
    text = f"{before}  |{word}|\r\n{after}"
    normalised = NormalisedText(text)
    start = normalised.text.index("|qzéx|") + 1
    match = normalised.in_original(Match(start, start + 4, "X"))
    assert text[match.start : match.end] == word


@pytest.mark.parametrize(
    "piece",
    [
        *("a.", "1 ", "12-", "01 ", "1\n", "a:", "a= ", "aB", "A/", " ", "&", "(1", "a at ", "x@"),
        *("password ", "born ", "account ", "user ", "one ", "sk-", "-----BEGIN KEY-----", "://a:"),
        *(
            "name: A ",
            "a.com/[",
            "+1",
            "0/",
            "a&",
            "路1号",
            "address: a ",
            "for a from ",
            "10:00:00 ",
            "begin 644 a\n",
            "a" * 60 + "\n",
        ),
    ],
)
def test_time_is_linear_in_a_repetitive_text(piece):
    def seconds(length):
        start = time.process_time()
        marked(piece * (length // len(piece)) + " 555 0199 @ :// dot")
        return time.process_time() - start

    seconds(100)
    # Eight times the text would take 64 times as long if the time were quadratic.
    assert seconds(16_000) < 24 * max(seconds(2000), 0.005)


@pytest.mark.parametrize(
    ("number", "is_plausible"),
    [
        ("728-2682", True),
        ("03.2009 – 11.2016", False),
        ("1998-2004", False),
        ("2024-03-05 10:30", False),
        ("1700000000004", False),
    ],
)
def test_a_taggers_telephone_number_is_no_date_or_timestamp(number, is_plausible):
    assert details.is_plausible(number, Match(0, len(number), "PHONE")) == is_plausible
