"""The numbers here are published examples, or made up."""

import pytest

from ner_app.rules.addresses import find_addresses
from ner_app.rules.matchers import longest_matches, merged_matches
from ner_app.rules.personal import find_personal

DETAILS = {
    "EMAIL": ["ada.o'neil+news@mail.example.co.uk", "jörg@bücher.de", "ａｄａ＠ｅｘ．ｏｒｇ"],
    "URL": [
        "ftp://ada:p%40ss!word@files.example.net/a",
        "https://example.com/a_(b)?q=1",
        "www.example.museum",
        "example.org",
        "t.me/ada",
    ],
    "PHONE": [
        *("+44 20 7946 0958", "+1 (415) 555-0132", "(415) 555-0132 ext. 12", "415.555.0132"),
        *(
            "020 7946 0958",
            "01 23 45 67 89",
            "0049 30 901820",
            "13812345678",
            "+41 (0)44 668 18 00",
        ),
    ],
    "IBAN": ["DE89 3704 0044 0532 0130 00", "GB82WEST12345698765432", "be68539007547034"],
    "CARD": ["4111 1111 1111 1111", "5555-5555-5555-4444", "3782 822463 10005", "4222222222222"],
    "IP": ["192.168.0.14", "2001:db8::8a2e:370:7334", "::ffff:192.0.2.1"],
    "POSTCODE": ["SW1A 1AA", "K1A 0B1", "94720-5180"],
    "NATIONAL_ID": [
        *("536-90-4399", "AB 12 34 56 C", "11010519491231002X", "54362315K", "390.533.447-05"),
        *("RCCMNL83S18D969H", "2 95 10 99 126 111 93", "880320-0016", "131052-308T"),
    ],
}


def details(text):
    return [(text[m.start : m.end], m.label) for m in longest_matches(find_personal(text))]


@pytest.mark.parametrize("label", DETAILS)
@pytest.mark.parametrize("frame", ["{}", "It is {}.", "({}), or", "这是{}。", "a,{},12 more"])
def test_a_detail_is_found_whole(label, frame):
    for detail in DETAILS[label]:
        if not (label == "URL" and "/" in detail and "," + "{}" in frame):  # a path may hold commas
            assert details(frame.format(detail)) == [(detail, label)]


@pytest.mark.parametrize(
    "text",
    [
        "4111 1111 1111 1112 and 1234567812345678",
        "DE88 3704 0044 0532 0130 00",
        "11010519491231003X, 54362315Z, 000-12-3456",
        "999.1.1.1, version 1.2.3.4, at 12:30:45, std::vector",
        "call on 2024-03-05 or 05.03.2024 about 1999-2004",
        "ISBN 978-0-306-40615-7, 1 200 000 people, $1,200,000.50, pi is 3.14159265",
        "the end.Then main.py and e.g. this",
    ],
)
def test_look_alikes_are_left(text):
    assert details(text) == []


def test_a_cue_or_a_neighbour_decides():
    assert details("order 555 0199") == []
    assert details("my number is 555 0199") == [("555 0199", "PHONE")]
    assert details("PESEL 44051401359") == [("44051401359", "NATIONAL_ID")]
    assert details("Reno, NV 89501") == [("89501", "POSTCODE")]
    assert details("4111 1111 1111 1111 12/27") == [("4111 1111 1111 1111", "CARD")]
    assert len(details("415-555-0132/415-555-0133 415-555-0134")) == 3


@pytest.mark.parametrize(
    "marked",
    [
        "Send it to «221B Baker Street, London NW1 6XE», or not.",
        "«Flat 3, 14 Orchard Close\nLeeds LS1 4AP»\nPhone: none",
        "At «1600 Pennsylvania Avenue NW, Apt. 4B, Washington, DC 20500» we wait.",
        "i live at «42 elm street» now",
        "in der «Hauptstraße 12, 10115 Berlin». Danke",
        "«12 rue de la Paix, 75002 Paris»",
        "To «Via Roma 15, 20121 Milano»\nThanks for that",
        "My address is «Kaunas 53».",
        "«P.O. Box 8274, Cranston, RI 02920»",
        "地址：«北京市朝阳区建国路88号»。",
        "A 5 minute drive on a 2 lane road to the 1998 World Cup Park on May 4, 1916 Good Friday",
    ],
)
def test_an_address_is_found_with_its_town(marked):
    text = marked.replace("«", "").replace("»", "")
    for start, end, *_ in reversed(merged_matches(find_addresses(text))):
        text = f"{text[:start]}«{text[start:end]}»{text[end:]}"
    assert text == marked


@pytest.mark.parametrize("piece", ["a", "a.", "a@", "1", "1 ", "A ", "1 A ", "a:", ".", "www.a/("])
def test_a_repetitive_text_is_read_once(piece):
    """Quadratic time would take minutes over this."""
    text = piece * 20_000 + " 555 @ ://"
    assert len(find_personal(text)) + len(list(find_addresses(text))) <= 20_000
