"""The rules called `personal`: contact details, and numbers that have valid check digits.

Models are stored with these rules switched on, so what they find must not change. What redaction
finds besides is in `details.py`.

The built-in patterns use Python's `re`, for its look-behinds. Each repeat in them is bounded, or
cannot start again inside its own match, so their time is linear in the text.
"""

import ipaddress
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module

from ner_app.rules.matchers import Match
from ner_app.text.scripts import UNSPACED

LABELS = ("EMAIL", "URL", "PHONE", "IBAN", "CARD", "IP", "POSTCODE", "NATIONAL_ID")

# A cue may stand this many characters before a match: "my phone number, should you need it, is".
_CUE_REACH = 48
# A longer candidate that fails its check is not tried again in parts, which keeps the time linear.
_LONGEST_NUMBER = 200
_FULL_WIDTH_OFFSET = 0xFEE0  # The full-width forms of ASCII lie this far above it.
# This maps full-width forms, other spaces, dashes and the curly apostrophe to their ASCII forms.
_TO_ASCII = {
    **{code: code - _FULL_WIDTH_OFFSET for code in range(0xFF01, 0xFF5F)},
    **dict.fromkeys([0xA0, *range(0x2000, 0x200B), 0x202F, 0x3000], ord(" ")),
    **dict.fromkeys([*range(0x2010, 0x2014), 0x2212], ord("-")),
    0x2019: ord("'"),
}


def with_ascii_twins(text: str) -> str:
    """Replace each character that looks like an ASCII one by that one. Offsets stay the same."""
    return text if text.isascii() else text.translate(_TO_ASCII)


@dataclass(frozen=True)
class Detector:
    """A built-in pattern, with the check and the cue words that keep its false alarms rare."""

    label: str
    pattern: str  # If it has a group named `detail`, only that group is the match.
    check: Callable[[str], object] | None = None
    cue: str = ""  # One of these words must come shortly before the match.

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    @cached_property
    def _cue(self) -> re.Pattern[str]:
        return re.compile(f"(?<![a-z])(?:{self.cue})(?![a-z])", re.IGNORECASE)

    def find(self, text: str) -> Iterator[Match]:
        group = self._pattern.groupindex.get("detail", 0)
        position = 0
        while candidate := self._pattern.search(text, position):
            start, end = candidate.span(group)
            is_cued = not self.cue or self._cue.search(text, max(0, start - _CUE_REACH), start)
            length = self._checked_length(text[start:end]) if is_cued else 0
            if length:
                yield Match(start, start + length, self.label)
                position = start + length
            elif end - start > _LONGEST_NUMBER:
                position = end
            else:
                position = candidate.start() + 1

    def _checked_length(self, candidate: str) -> int:
        """Return the length of the longest prefix of a candidate that passes the check, or 0.

        A number in groups may have run on into the next number, so it is tried with fewer groups.
        """
        while self.check and candidate and not self.check(candidate):
            last_gap = max(0, candidate.rfind(" "), candidate.rfind("/"))
            candidate = candidate[:last_gap] if len(candidate) <= _LONGEST_NUMBER else ""
        return len(candidate)


class DetectorTable:
    """Groups of detectors. A group runs only on texts that match its key, a cheap prefilter."""

    def __init__(self, groups: Mapping[str, Sequence[Detector]], lower_case: bool = False) -> None:
        self._groups = groups
        # Running the prefilters on lower-case text is much quicker than ignoring case.
        self._lower_case = lower_case

    @cached_property
    def _signs(self) -> list[re.Pattern[str]]:
        """The compiled prefilters, in the order of their groups."""
        return [re.compile(prefilter) for prefilter in self._groups]

    def find(self, text: str, labels: Collection[str]) -> list[Match]:
        """Return the matches with these labels. At equal spans, the more reliable is first."""
        matches: list[Match] = []
        searched = text.lower() if self._lower_case else text
        for prefilter, detectors in zip(self._signs, self._groups.values(), strict=True):
            if prefilter.search(searched):
                for detector in detectors:
                    if detector.label in labels:
                        matches += detector.find(text)
        return matches


# Chinese has no spaces, so `\b` and `\w` would take its characters for part of a detail.
_WORD = rf"(?:[^\W{UNSPACED}]|[\u0300-\u036f])"
#: A number neither starts nor ends inside a longer number, a word or an amount.
START = r"(?<![A-Za-z0-9])(?<!\d[-.])(?<![$€£¥])"
END = r"(?![A-Za-z0-9%]|[-.]\d)"

# These are the parts of e-mail addresses and web addresses.
_LOCAL = rf"(?:{_WORD}|[.%+'=-])"
_HOST = rf"(?:(?:{_WORD}|-){{1,63}}+\.){{1,8}}"
# A web address may have a user name and a password before its host, with these signs (RFC 3986).
_LOGIN = r"[\w.~%!$&'()*+,;=:-]{1,256}+@"
_PATH = rf"(?:[^\s<>\"()\[\]{{}}|\\^`“”«»{UNSPACED}]|\([^\s()]{{0,200}}\))*"
_PATH_END = r"(?<![.,;:!?'*])"
_DOMAINS = (
    "(?i:com|org|net|edu|gov|mil|info|biz)|io|ai|app|dev|blog|shop|online|xyz|tv|co|eu|uk|de|fr|es|"
    "nl|ch|se|dk|fi|cz|hu|gr|pt|ro|ru|ua|tr|cn|jp|kr|tw|hk|sg|au|nz|ca|br|mx|ar|za|ie"
)

# This is what may stand between a word such as "passport" and its number.
_NUMBER_WORDS = r"(?:[ :#.]|(?i:number|no|nr|is|was|code)\b){0,12}"
# These look like telephone numbers but are not: "2024-05-03", "3.5.24", "1990-1995", "12.50", "1
# 250 000", a social security number, and an IP address.
_DATE_OR_AMOUNT = re.compile(
    r"(?:19|20)\d\d([-./])\d\d?\1\d\d?(?: .*)?|\d\d?([-./])\d\d?\2(?:19|20)?\d\d(?: .*)?"
    r"|(?:1\d|20)\d\d ?[-/] ?(?:1\d|20)\d\d|\d+\.\d+|[1-9]\d{0,2}(?:[ .]\d{3})*[ .]000"
    r"|\d{3}-\d\d-\d{4}|\d{1,3}(?:\.\d{1,3}){3}"
)
_EXTENSION = r"(?: ?(?:x|ext\.?|extension) ?\d{1,6})?"
# This matches groups of digits with an optional area code in brackets, such as "(020) 7946 0123".
_PHONE = r"(?:\(\d{1,5}\)[ .-]?)?\d{1,15}(?:(?:[ ./-]| - | ?\(\d{1,4}\) ?)\d{1,10}){0,6}"
_PHONE_CUES = (
    r"\w*phones?|tel|tél\w*|telefon\w*|teléfono|mobile?|mob|cell|fax|call\w*|ring|dial|text|sms|"
    "whatsapp|reach\\w*|contact\\w*|landline|hotline|(?:my|his|her|your|our|their) number|"
    "电话|電話|手机|手機"
)
# In these countries a number needs no leading zero, and so has no shape that gives it away.
_REGIONS = ("US", "CN", "IN", "ES", "PL")


def _passes_any(*modules: str) -> Callable[[str], bool]:
    """Return a check that a number is valid for one of these modules of `python-stdnum`."""

    def check(number: str) -> bool:
        return any(import_module(f"stdnum.{module}").is_valid(number) for module in modules)

    return check


def _digit_groups(number: str) -> list[str]:
    """Return a number's groups of digits, up to any telephone extension."""
    return re.findall(r"\d+", re.split("[xe]", number)[0])


def is_card(number: str) -> bool:
    """Tell whether a number has 12 to 19 digits, not all the same, and passes the Luhn check."""
    from stdnum import luhn

    digits = "".join(_digit_groups(number))
    return 12 <= len(digits) <= 19 and len(set(digits)) > 1 and luhn.is_valid(digits)


def _is_iban(number: str) -> bool:
    from stdnum import iban

    # The shortest IBANs, which are Norway's, have 15 characters.
    return len(number) >= 15 and iban.is_valid(number, check_country=False)


def _is_ip(address: str) -> bool:
    try:
        ipaddress.ip_address(address)
    except ValueError:
        return False
    return any(map(str.isdigit, address))


def _may_be_phone(number: str) -> bool:
    digits = "".join(_digit_groups(number))
    # The international standard, E.164, allows at most 15 digits.
    return 7 <= len(digits) <= 15 and not _DATE_OR_AMOUNT.fullmatch(number)


def _is_international_phone(number: str) -> bool:
    import phonenumbers

    # A leading 00 stands for +. "ZZ" is the unknown region, so the country code decides.
    with_plus = re.sub(r"^\(?00", "+", number.replace("(0)", ""))
    return _may_be_phone(number) and phonenumbers.is_possible_number_string(with_plus, "ZZ")


def _is_national_phone(number: str) -> bool:
    """Judge a number by its shape, or else by the numbering plans of a few countries.

    The shapes are an area code in brackets, a leading zero, and North America's three groups.
    """
    groups = _digit_groups(number)
    digits = "".join(groups)
    if not _may_be_phone(number) or len(digits) > 12 or len(groups[-1]) < 2:
        return False
    if number.startswith("("):
        is_year = re.match(r"\((?:1\d|20)\d\d\)", number)
        return not is_year
    is_zip_code = re.fullmatch(r"\d{5}-\d{4}", number)
    if len(digits) < 9 or is_zip_code:
        return False
    is_north_american = re.match(r"(?:1[ .-])?\d{3}([.-])\d{3}\1\d{4}(?!\d)", number)
    if number.startswith("0") or is_north_american:
        return not digits.startswith("00")
    if len(groups) == 1:
        return len(digits) == 11 and is_valid_phone(digits, ["CN"])
    return len(groups) < 5 and is_valid_phone(digits, _REGIONS)


def is_valid_phone(digits: str, regions: Sequence[str]) -> bool:
    """Ask `phonenumbers` whether one of these countries has such a number."""
    import phonenumbers

    for region in regions:
        try:
            if phonenumbers.is_valid_number(phonenumbers.parse(digits, region)):
                return True
        except phonenumbers.NumberParseException:
            continue  # The digits open with this country's prefix for calling abroad.
    return False


def _national_id(shape: str, modules: str = "", cue: str = "") -> Detector:
    """Return a detector for identity numbers of this shape, which these `stdnum` modules check."""
    check = _passes_any(*modules.split()) if modules else None
    return Detector("NATIONAL_ID", f"{START}(?:{shape}){END}", check, cue)


# Each key is a cheap pattern that a text must hold for the detectors under it to run.
_GROUPS = {
    "@": [
        Detector("EMAIL", rf"(?<!{_LOCAL})['.]*+(?P<detail>{_LOCAL}++@{_HOST}{_WORD}{{2,24}})"),
    ],
    r"\.\w\w|://": [
        Detector(
            "URL",
            rf"(?<![A-Za-z])(?i:(?:https?|ftps?)://(?:{_LOGIN})?|www\.)(?:{_WORD}|[-.:@])+"
            rf"(?:[/?#]{_PATH})?{_PATH_END}",
        ),
        Detector(
            "URL",
            rf"(?<!{_WORD})(?<![@.-]){_HOST}(?:(?:{_DOMAINS})(?:\.[a-z]{{2}})?(?!{_WORD}|@)"
            rf"|[a-z]{{2}}(?=/\w))(?::\d{{2,5}})?(?:/{_PATH}{_PATH_END})?",
        ),
    ],
    r":[\da-fA-F]*:": [
        Detector(
            "IP",
            r"(?<![A-Za-z0-9])(?:[\da-fA-F]{0,4}:){2,7}(?:(?:\d{1,3}\.){3}\d{1,3}|[\da-fA-F]{1,4}|:)"
            r"(?![A-Za-z0-9])",
            _is_ip,
        )
    ],
    r"\d\.\d+\.\d": [
        Detector("IP", rf"(?<!(?i:version) ){START}\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?!\.?\d)", _is_ip)
    ],
    r"\d(?:[ ./()-]{0,3}\d){5}": [
        Detector(
            "IBAN",
            rf"{START}[A-Za-z]{{2}}\d\d(?:[ -]?[A-Za-z0-9]){{11,30}}(?![A-Za-z0-9])",
            _is_iban,
        ),
        _national_id(r"\d{3}([- ])\d\d\1\d{4}", "us.ssn us.itin"),
        _national_id(r"\d{9}", "us.ssn us.itin", "ssn|social security|itin"),
        _national_id(r"[A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]"),  # UK National Insurance
        _national_id(r"\d{3}[ -]?\d{3}[ -]?\d{4}", "gb.nhs", "nhs"),
        _national_id(r"\d{3}[ -]?\d{3}[ -]?\d{3}", "ca.sin nl.bsn au.tfn", "sin|insurance|bsn|tfn"),
        _national_id(r"\d{17}[\dXx]", "cn.ric"),
        _national_id(r"[XYZ\d]-?\d{7}-?[A-Z]", "es.dni es.nie"),
        _national_id(r"[12] ?\d\d ?\d\d ?\d[\dAB] ?\d{3} ?\d{3} ?\d\d", "fr.nir"),
        _national_id(r"\d{3}\.\d{3}\.\d{3}-\d\d", "br.cpf"),
        _national_id(r"[2-9]\d{3} \d{4} \d{4}(?! \d)", "in_.aadhaar"),
        _national_id(r"(?:19|20)?\d{6}[-+]\d{4}", "se.personnummer"),
        _national_id(r"\d{6}[-+A]\d{3}[\dA-Y]", "fi.hetu"),
        _national_id(r"\d{6}-\d{7}", "kr.rrn"),
        _national_id(r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d", "be.nn"),
        _national_id(r"756\.\d{4}\.\d{4}\.\d\d", "ch.ssn"),
        _national_id(r"[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d", "mx.curp"),
        # One in ten of all numbers passes a check digit, so bare digits need a cue as well.
        _national_id(
            r"\d(?: ?\d){10,12}",
            "pl.pesel de.idnr no.fodselsnummer br.cpf in_.aadhaar za.idnr",
            r"pesel|steuer\w*|idnr|fødselsnummer|cpf|aadhaa?r|id|identity",
        ),
        Detector(
            "NATIONAL_ID",
            r"\b(?i:passport|driv(?:er'?s?|ing) licen[sc]e|(?:national id|id card|identity card))"
            rf"{_NUMBER_WORDS}(?P<detail>[A-Z]{{0,3}}\d[A-Z\d-]{{4,20}}[A-Z\d])",
        ),
        Detector("CARD", rf"{START}(?:\d{{13,19}}|\d{{4}}(?:[ -]\d{{1,6}}){{2,4}}){END}", is_card),
        Detector("CARD", rf"{START}\d{{12}}{END}", is_card, "card|cc|maestro|credit|debit"),
        Detector(
            "PHONE",
            r"(?<![A-Za-z0-9])(?:(?:\(\+ ?\d{1,3}\)|\+ ?\d{1,3})[ .-]?|(?<!\d[ .-])00(?=[1-9]))"
            rf"{_PHONE}{_EXTENSION}",
            _is_international_phone,
        ),
        Detector("PHONE", rf"{START}(?<!\d ){_PHONE}{_EXTENSION}{END}", _is_national_phone),
        # This finds a North American number straight after another number: "12 202-555-0123".
        Detector("PHONE", rf"(?<=\d )\(?\d{{3}}(?:\) ?|-)\d{{3}}-\d{{4}}{END}"),
        Detector(
            "PHONE", rf"{START}(?<!\d )\+?{_PHONE}{_EXTENSION}{END}", _may_be_phone, _PHONE_CUES
        ),
    ],
    r"[A-Z]\d": [
        _national_id(r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]", "it.codicefiscale"),
        _national_id(r"[A-Z]{5}\d{4}[A-Z]", "in_.pan"),
        Detector("POSTCODE", rf"{START}[A-Z]{{1,2}}\d[A-Z\d]? ?\d[ABD-HJLNP-UW-Z]{{2}}{END}"),  # UK
        Detector("POSTCODE", rf"{START}[ABCEGHJ-NPRSTVXY]\d[A-Z] ?\d[A-Z]\d{END}"),  # Canada
    ],
    r"\d{3}": [
        Detector("POSTCODE", rf"[a-z],? [A-Z]{{2}},? (?P<detail>\d{{5}}(?:-\d{{4}})?){END}"),  # US
        Detector("POSTCODE", rf"{START}\d{{5}}-\d{{4}}{END}"),
        # This finds a postcode before its town, as in ", 10115 Berlin" or ", 1012 AB Amsterdam".
        Detector("POSTCODE", r"(?:, |\n)(?P<detail>\d{5}|\d{4} ?[A-Z]{2}) [A-ZÀ-Þ][a-zß-ÿ]{2}"),
        Detector("POSTCODE", r"〒 ?(?P<detail>\d{3}-\d{4})"),
        Detector(
            "POSTCODE",
            rf"(?i:\b(?:zip|post(?:al)?[ -]?code|zipcode|plz|cep|pin code)|邮编){_NUMBER_WORDS}"
            rf"(?P<detail>\d{{2,6}}(?:[ -]\d{{2,4}})?(?: ?[A-Z]{{2}})?){END}",
        ),
    ],
}
_DETECTORS = DetectorTable(_GROUPS)
#: This finds a user's name on a social network, which only redaction looks for.
HANDLE = Detector("HANDLE", r"@(?<![\w@]@)[A-Za-z_]\w{2,29}+(?![(@]|\.\w)")


def find_personal(text: str, labels: Collection[str] = LABELS) -> list[Match]:
    """Return the details with these labels, which may overlap."""
    return _DETECTORS.find(with_ascii_twins(text), labels)
