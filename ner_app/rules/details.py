"""Finds the details that only redaction looks for, most of them by the words around them.

These are birth dates, account numbers, user names, secrets, and numbers that fail their check or
stand among other numbers. `find_details` runs these detectors with those of `personal.py` and
`addresses.py`, on normalised text.
"""

import re
from collections.abc import Collection, Iterator
from itertools import pairwise

from ner_app.rules import addresses, personal
from ner_app.rules.addresses import any_of
from ner_app.rules.matchers import Match, coverage
from ner_app.rules.personal import END, START, Detector, DetectorTable

#: This labels text that nothing can read: a script that no model knows, or an encoded file.
UNREAD = "UNREAD"
LABELS = (
    *personal.LABELS,
    addresses.LABEL,
    personal.HANDLE.label,
    "BIRTH_DATE",
    "ACCOUNT",
    "USER",
    "SECRET",
    UNREAD,
)

# These are the parts of dates. A month is recognised by its first letters, in the larger European
# languages.
_MONTH_START = any_of(
    "jan jän ene gen feb fév fev mar mär maa apr avr abr may mai mag mei maj jun jui giu jul lug "
    "aug aoû ago sep set oct okt ott out nov dec déc dez dic"
)
_MONTH = rf"(?i:{_MONTH_START}[^\W\d_]{{0,7}}\.?)"
_DAY = r"[0-3]?\d(?:st|nd|rd|th|er|\.|º)?"
_YEAR = r"(?:1\d|20)\d\d"
_NUMERIC_DATE = rf"{_YEAR}[-./]\d\d?[-./]\d\d?|\d\d?[-./] ?\d\d?[-./] ?(?:{_YEAR}|\d\d)"
# This matches a date such as "1950-05-03", "3/5/50", "3rd of May 1950" or "1950年5月".
_FULL_DATE = (
    rf"(?<![\dA-Za-z])(?:{_NUMERIC_DATE}"
    rf"|{_DAY}[ -]?(?:of |de )?{_MONTH}(?:,?[ -]?(?:de |of )?{_YEAR}|[ -]'?\d\d)?"
    rf"|{_MONTH} (?:the )?{_DAY}(?:,? ?{_YEAR})?"
    rf"|{_YEAR} ?年 ?\d\d? ?月(?: ?\d\d? ?[日号])?)(?!\d)"
)
#: This also matches a date without a day, such as "May 1950" or "1950", and the form "19500503".
DATE = rf"(?:{_FULL_DATE}|(?<![\dA-Za-z])(?:{_MONTH},? (?:de )?)?{_YEAR}(?:\d{{4}}|年)?(?!\d))"
_BIRTH_CUE = (
    r"(?i:\b(?:born|birth ?da(?:y|te)|(?:date|year) of birth|b-?day|d\.?o\.?b\b\.?|geb(?:oren|\.)"
    r"|geburts(?:datum|tag)|née? le|naissance|nacid[oa]|nació|nacimiento|nat[oa] il|nascid[oa]"
    r"|nasceu|född)(?![a-z])|\(b\.|\(\*|生于|生於|生日|出生)"
)
# A place or a maiden name may stand between "born" and the date, but no new sentence or event.
_BEFORE_BIRTH_DATE = r"(?:(?!(?<=[a-z]{3})\. |\b(?:died|until|since|moved|he|she)\b)[^\d;)]){0,70}?"

# These words and signs may stand between a cue word and its number, as in "account number is:
# 1234".
_FILLER = (
    r"(?:[\s:=#.,\"'(-]|是|为|(?i:number|num|no|nr|id|code|is|was|it's|ending|ends|in|with|reads|as"
    r"|the|my|new|on file|last (?:four|4)|digits|are|ist|lautet|est|es)(?![A-Za-z])){0,16}+"
)
#: This matches a reference number, such as "12345678", "AB-1234-X9" or "QQ 12 34 56 C".
CODE = (
    r"(?:[A-Za-z]{1,5}-?|[A-Z]{1,4} )?\d[\dA-Za-z]{0,34}+"
    r"(?:[ ./-]\d{1,12}+[A-Z\d]{0,12}+(?![a-z%:])|-[A-Z][A-Z\d]{0,12}+| [A-D]\b(?! [a-z])){0,8}"
)
_NUMBER_WORD = r"(?:'s)?[ _-]?(?:number|num|no|nr|id|#|ref(?:erence)?)"
_ACCOUNT_WORDS = (
    r"account|acct|a/c|routing|sort code|bsb|mrn|medical record|medicare|medicaid|policy|insurance"
    r"|konto(?:nummer)?|kundennummer|compte|cuenta|conta|rekening(?:nummer)?"
    r"|n[uú]m[eé]ro (?:de )?cliente?|klantnummer"
    rf"|(?:acc|record|chart|patient|hospital|member(?:ship)?|customer|client|employee|staff|student"
    rf"|subscriber|claim|case|loan|payroll|badge|health(?: plan)?|prescription){_NUMBER_WORD}"
)
_NATIONAL_ID_WORDS = (
    r"ssn|ss#|social security|itin|tax ?(?:id|file)|taxpayer|national (?:insurance|id(?:entity)?)"
    r"|nino|ni number|nhs|passport|driv(?:er'?s?|ing) licen[sc]e|licen[sc]e (?:number|no|plate)"
    r"|(?:id|identity) card|social insurance|pesel|cpf|dni|bsn|aadhaa?r|steuer-?id|personnummer"
)
_CARD_WORDS = r"cards?|cc|visa|master ?card|amex|maestro|debit|credit|\w*karte|carte|tarjeta|卡号?"
# A number after one of these words, as in "invoice no. 2025550123", is not a personal detail,
# though it may look like one.
_NON_PERSONAL_CUE = re.compile(
    r"(?i)(?<!to )(?<![a-z])(?:invoice|inv|order|po|ticket|tracking|serial|sku|isbn|part|item|model"
    r"|batch|build|version|release|firmware|v|transaction|receipt|ref|reference|id|pid|timestamp"
    r"|total|amount|size|bytes)(?:[ _:=#.\"-]|number|no|nr|id|is|was){0,6}$"
)
_NON_PERSONAL_CUE_REACH = 28  # The cue is looked for in this many characters before the number.

#: This matches a user name, such as "kjlee" or "k.lee-2", without a final dot or hyphen.
USER_NAME = r"[^\W_][\w.$-]{0,63}+(?<![.-])|[^\W_][\w.-]{0,62}\w"
_USER = rf"[\"'<\[]?(?P<detail>{USER_NAME})"
_NOT_USERS = frozenset(
    "a an the is was are has had have does did can cannot could not no and or of to in on at by as "
    "for from with that this it my your our his her their unknown none null invalid illegal user "
    "name names id ids account accounts login logged logs logon authentication request requested "
    "session sessions data input interface agent profile settings error failed found created "
    "deleted does doesn must may will should who you we me here there please password again "
    "shared public default".split()
)
# This matches a line that starts with a timestamp, such as "Jan 12 09:30:01". In such a line,
# "user" is followed by a name and not by prose.
_LOG_LINE = (
    r"(?m:^)(?:<\d+>)?\[?(?:[A-Z][a-z]{2} ){0,2}(?:\d{1,4}[-/. ]){0,3}[ T-]?\d\d?:\d\d:\d\d[^\n]*"
)

# These are the cue words and the prefixes of passwords and keys.
_PASSWORD_WORDS = (
    r"(?i:(?<![a-z])(?:pass(?:word|wd|phrase|code)|pwd?|passwort|kennwort|mot de passe|contraseña"
    r"|senha|(?:api|secret|access|private|licen[sc]e)[ _-]?(?:key|token)|token|secret)(?![a-z]))"
)
_TOKEN_PREFIXES = (
    r"(?:sk|pk|rk)[-_](?=[\w-]{0,60}\d)|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|hf_(?=\w{30})"
    r"|AIza|ya29\.|SG\.|npm_(?=\w{30})|pypi-Ag|whsec_|shpat_|eyJ"
)
# These characters may stand before the @ of an e-mail address.
_LOCAL_PART = r"A-Za-z\d_.+'&!#$*^~-"
_HAN_AND_KANA = "\u3040-\u30ff\u3400-\u9fff"
_DIGIT_WORD = any_of("zero oh one two three four five six seven eight nine double triple")
_SPELT_AT = r"(?: ?[\[({](?i:at)[\])}] ?| (?i:at) | @ )"
_SPELT_DOT = r"(?: ?[\[({](?i:dot)[\])}] ?| (?i:dot) )"
# A string looks random if at least the first share of it is capitals, and it changes between upper
# case, lower case and other characters at no less than the second share of its positions.
_RANDOM_CAPITAL_SHARE = 0.22
_RANDOM_CHANGE_SHARE = 0.35


def _has_digits(minimum: int, number: str) -> bool:
    return sum(map(str.isdigit, number)) >= minimum


def _is_reference(number: str) -> bool:
    """Tell whether this can be the number of an account, which a date or an amount cannot."""
    is_date_or_amount = re.fullmatch(rf"{_NUMERIC_DATE}|\d+\.\d\d?|{_YEAR}(?:-{_YEAR})?", number)
    is_sort_code = re.fullmatch(r"\d\d-\d\d-\d\d", number)
    return _has_digits(4, number) and bool(is_sort_code or not is_date_or_amount)


def _looks_like_secret(word: str) -> bool:
    """Tell whether a word has a digit, a sign or a capital inside it, as no prose word has."""
    return len(word) >= 4 and bool(re.search(r"[\d_!@#$%^&*+=]|[a-z][A-Z]|\w[.-]\w+[.-]\w", word))


def _is_random(string: str) -> bool:
    """Tell a random key from a long identifier by how often the class of character changes."""
    classes = [(character.isupper(), character.islower()) for character in string]
    changes = sum(before != after for before, after in pairwise(classes))
    capitals = sum(map(str.isupper, string))
    has_lower_case = string != string.upper()
    has_many_capitals = capitals >= _RANDOM_CAPITAL_SHARE * len(string)
    changes_often = changes >= _RANDOM_CHANGE_SHARE * len(string)
    return has_lower_case and has_many_capitals and changes_often


def _is_user(name: str) -> bool:
    return name.lower() not in _NOT_USERS


def _is_login_name(word: str) -> bool:
    """Tell whether a word looks like `jsmith2` or `j.smith`, and so is no word of prose."""
    return bool(re.match(r"[a-z]{2,}\d|[a-z]+[._][a-z]{2}", word))


def _number_after_cue(label: str, words: str, chinese: str) -> Detector:
    """Return a detector for a number that these words announce, whatever its check digit."""
    cue = rf"(?:(?i:(?<![a-z])(?:{words})(?![a-z]))|{chinese})"
    return Detector(label, rf"{cue}{_FILLER}(?P<detail>{CODE})", _is_reference)


# Each key is a cheap pattern that the text must hold, in lower case, for its detectors to run. A
# comment that is no sentence is an example of what the detector below it finds.
_GROUPS = {
    r"\d\d": [
        # born in Lyon on 3 May 1950
        Detector("BIRTH_DATE", rf"{_BIRTH_CUE}{_BEFORE_BIRTH_DATE}(?P<detail>{DATE})"),
        # A biography opens with the dates of a life: "(3 May 1900 – 4 June 1980)".
        Detector(
            "BIRTH_DATE",
            rf"[(;,] ?(?P<detail>{_FULL_DATE})(?<=\d{{4}})(?:(?:,| in) [^()\d]{{1,50}}?)?"
            rf" ?[-—] ?(?:c\. )?{DATE}[^()]{{0,60}}\)",
        ),
        # (1900 in Oslo – 1980) was a
        Detector(
            "BIRTH_DATE",
            rf"\([^()\d]{{0,80}}(?P<detail>{DATE})[^()\d]{{0,50}}[-—][^()]{{2,90}}\),? was an? ",
        ),
        # postcode ls1 4ap
        Detector(
            "POSTCODE", rf"(?i:\bpost ?code){_FILLER}(?P<detail>(?i:[a-z]\w{{1,3}} ?\d[a-z]{{2}}))"
        ),
    ],
    r"birth|geboren|出生|生日": [
        # 3 May 1950 is my birthday
        Detector(
            "BIRTH_DATE",
            rf"(?P<detail>{DATE})(?: is \w+ (?:birthday|date of birth)"
            r"|(?: in [\w -]{1,30})? geboren| ?出生)",
        ),
    ],
    r"\d[ .-]?\d[ .-]?\d": [
        _number_after_cue("NATIONAL_ID", _NATIONAL_ID_WORDS, "身份证号?码?|护照号?码?"),
        # my SSN, if you need it, is 000 12 3456
        Detector("NATIONAL_ID", rf"{START}\d{{3}}[ .-]?\d\d[ .-]?\d{{4}}{END}", cue="ssn|social"),
        # IBAN DE88 3704 0044
        Detector("IBAN", rf"(?i:iban){_FILLER}(?P<detail>[A-Za-z]{{2}}\d\d(?: ?[A-Z\d]){{8,30}})"),
        # the card that I used is 4111 1111 1111 1112
        Detector("CARD", rf"{START}\d{{4}}(?:[ .-]?\d){{8,15}}{END}", cue=_CARD_WORDS),
        # card ending in 4242, CVV 123
        Detector(
            "CARD",
            rf"(?i:\b(?:{_CARD_WORDS}) (?:number )?(?:end\w+|last)|\bcv[vc]2?|security code)"
            rf"{_FILLER}(?P<detail>\d{{3,4}}){END}",
        ),
        _number_after_cue("ACCOUNT", _ACCOUNT_WORDS, "[账帐][号户]|病历号|学号|工号"),
        # PIN 4821
        Detector(
            "SECRET",
            r"(?:(?i:\b(?:pin|otp|passcode|(?:verification|access|door|login|one-time) code))"
            rf"|验证码){_FILLER}(?P<detail>\d{{4,8}}){END}",
        ),
    ],
    r"pass|pw|key|token|secret|kennwort|contrase|senha|密码|bearer|basic": [
        # the password for my bank is hunter2
        Detector(
            "SECRET",
            rf"{_PASSWORD_WORDS}(?: (?:for|to|of|on)(?: [\w@.'-]{{1,40}}){{1,3}}?(?= is | was |:))?"
            r"(?: (?:is|was|to|ist|lautet|est|es|é|now|still|has|been|set|reset|changed)\b){0,4}:? "
            r"[\"'`]?(?P<detail>[^\s\"'`]{3,200}+(?<![.,;)])|[^\s\"'`]{3,200}(?=[.,;)]))",
            _looks_like_secret,
        ),
        # the password is swordfish, the passphrase is "two words"
        Detector(
            "SECRET",
            r"(?i:\bpass(?:word|phrase|code)(?: (?:is|was|to|now)){1,2}):? "
            r"(?!(?:wrong|incorrect|invalid|correct|right|expired|weak|strong|required|reset"
            r"|changed|empty|blank|set|lost|stolen|compromised|fine|secure|safe|\w{1,20}ing)\b)"
            r"[\"'`]?(?P<detail>(?<=[\"'`])[^\"'`\n]{1,200}(?=[\"'`])"
            r"|\w{4,64}(?=[.,;!]|\n|$| and ))",
        ),
        # --token abc
        Detector("SECRET", r"--(?:password|token|api-key|secret) (?P<detail>[^\s-]\S{0,200})"),
        Detector("SECRET", r"密码(?:是|为|:| ){1,3}(?P<detail>[!-+\--~]{4,200})"),
        # Bearer abc123def
        Detector(
            "SECRET", r"\b(?:[Bb]earer|Basic) (?P<detail>[\w.~+/-]{8,}+=*)", _looks_like_secret
        ),
    ],
    r"-----begin": [
        # This takes a whole PEM block, or all that is left of one.
        Detector(
            "SECRET",
            r"-----BEGIN [A-Z ]{0,30}(?:KEY|MESSAGE)[A-Z ]{0,10}-----"
            r"(?:[\w\s+/=:,.]|-(?!-))*+(?:-----END [A-Z ]{1,50}-----)?",
        ),
    ],
    # redis://kjlee:hunter2@
    r"://": [Detector("SECRET", r"://(?P<detail>[^\s:/@]{0,64}:[^\s/]{1,128})@")],
    r"[\w+/-]{16}": [
        # Many services start their keys with a prefix of their own.
        Detector("SECRET", rf"(?<![\w.-])(?:{_TOKEN_PREFIXES})[\w.-]{{12,}}+(?<!\.)"),
        Detector("SECRET", r"\b(?:AKIA|ASIA)[A-Z\d]{16}\b"),
        # These are files that were encoded as text: base64 in lines or in a URL, and uuencode.
        Detector(
            UNREAD,
            r"(?<![\w+/])(?:[A-Za-z\d+/]{60,}+=?=?\n){1,}+(?:[A-Za-z\d+/]++=?=?(?![^\n]))?",
            lambda block: block != block.lower() and block != block.upper(),
        ),
        Detector(UNREAD, r";base64,(?P<detail>[A-Za-z\d+/]++=?=?)"),
        # Other keys are known by how random they look.
        Detector("SECRET", r"(?<![\w+/-])(?P<detail>[\w+/-]{32,}+=?=?)", _is_random),
    ],
    r"begin [0-7]{3} ": [
        Detector(UNREAD, r"(?m)^begin [0-7]{3} [^\n]{1,200}\n(?:[ -`]++\n++)++end$"),
    ],
    # =?utf-8?b?Wm/Dqw==?=, from the header of a mail that was pasted as text
    r"=\?": [Detector(UNREAD, r"=\?[\w-]{1,30}\?[BbQq]\?[^?\s]{1,200}\?=")],
    r"user|log|account|benutzer| for |uid|sudo|cron|imap|pop3|lmtp|lda\(|group '|/home/|~| - ": [
        # my username is kjlee, invalid user kjlee
        Detector(
            "USER",
            r"(?i:\b(?:user ?name|log-?in(?: name)?|screen ?name|benutzername)(?: is| was)"
            rf"|\b(?:(?:logged|signed) (?:in|on) as|(?:invalid|illegal|authenticating) user))"
            rf" {_USER}",
            lambda name: _is_user(name) or name in ("user", "default"),
        ),
        # account kjlee2
        Detector("USER", rf"(?i:\b(?:user(?: ?name)?|login|account)) {_USER}", _is_login_name),
        # user 'kjlee'
        Detector("USER", rf"(?i:\buser(?: ?name)?) [\"'](?P<detail>{USER_NAME})[\"']"),
        # session for kjlee from 10.1.2.3
        Detector(
            "USER", rf"\b(?:for|user) {_USER} (?=from [\d\[a-f]\S*[.:]\d|by \S*\(uid=)", _is_user
        ),
        # too many failures for kjlee
        Detector(
            "USER", rf"\b(?:failures|password|publickey) for {_USER}(?= \[| from|\n|$)", _is_user
        ),
        # kjlee(uid=1000)
        Detector("USER", rf"(?<![\w.$-])(?P<detail>{USER_NAME})\(uid=\d"),
        # CRON[12]: (kjlee) CMD
        Detector("USER", rf"\]: \((?P<detail>{USER_NAME})\) [A-Z]{{3}}"),
        # sudo: kjlee : TTY=pts/0
        Detector("USER", rf"\bsudo(?:\[\d+\])?:\s(?P<detail>{USER_NAME}) :"),
        # imap(kjlee): Logged out
        Detector("USER", rf"\b(?:imap|pop3|lmtp|lda)\((?P<detail>{USER_NAME})\)"),
        # usermod[81]: add 'kjlee' to group 'docker'
        Detector("USER", rf" '(?P<detail>{USER_NAME})' (?:to|from) (?:shadow )?group '"),
        # /home/kjlee
        Detector("USER", rf"(?:/home/|/Users/|\\Users\\|/~)(?P<detail>{USER_NAME})", _is_user),
        # A web server's access log has the user's name before the time.
        Detector("USER", rf" - (?P<detail>{USER_NAME}) \[\d\d/[A-Z][a-z]{{2}}/"),
    ],
    r"\+ ?\d|/": [
        # +49 (0)30 / 1234567, where the region "ZZ" makes `phonenumbers` go by the country code
        Detector(
            "PHONE",
            rf"(?<![\w+])\+ ?\d(?:[ ./()-]{{0,3}}\d){{7,14}}{END}",
            lambda number: personal.is_valid_phone(number.replace("(0)", ""), ["ZZ"]),
        ),
        # 030 / 1234567
        Detector(
            "PHONE",
            rf"{START}\(?0[1-9 ]\d{{1,4}}\)? ?/ ?\d(?:[ -]?\d){{4,8}}{END}(?! ?/)",
            lambda number: personal.is_valid_phone(number, ["DE", "AT", "BE", "IT"]),
        ),
    ],
    r"@": [
        # An address may hold rarer signs than `personal` allows, and Chinese characters.
        Detector(
            "EMAIL",
            rf"(?:(?<![{_LOCAL_PART}])[A-Za-z\d][{_LOCAL_PART}]{{0,63}}+|[{_HAN_AND_KANA}]{{1,4}}"
            rf"[{_LOCAL_PART}]{{0,20}}+|\"[^\"\n]{{1,64}}\")@(?:[\w-]{{1,63}}+\.){{1,8}}"
            rf"(?:[A-Za-z]{{2,24}}|[{_HAN_AND_KANA}]{{2}})",
        ),
        personal.HANDLE,
        # kjlee@laptop
        Detector(
            "USER", rf"(?<![\w.$@-])(?P<detail>{USER_NAME})@[A-Za-z\d][\w-]{{1,63}}+(?!\.[^\W\d])"
        ),
    ],
    r"dot\b|[\[({]at[\])}]| @ ": [
        # ada at example dot org, ada [at] example.org
        Detector(
            "EMAIL",
            rf"(?<![\w.+-])[\w.+-]{{1,64}}+(?:{_SPELT_DOT}[\w-]{{1,64}}+){{0,2}}"
            rf"(?:(?:{_SPELT_AT}|@)(?:[\w-]{{1,63}}+{_SPELT_DOT}){{1,3}}"
            rf"|(?! at ){_SPELT_AT}(?:[\w-]{{1,63}}+\.){{1,3}})[A-Za-z]{{2,24}}\b",
        ),
    ],
    r"(?:zero|oh|one|two|three|four|five|six|seven|eight|nine),?[ -][zotfsend]": [
        # five five five, oh one nine nine
        Detector("PHONE", rf"(?i)\b{_DIGIT_WORD}(?:,?[ -]{_DIGIT_WORD}){{6,18}}\b"),
    ],
}
_DETECTORS = DetectorTable(_GROUPS, lower_case=True)
_USER_IN_LOG = Detector(
    "USER",
    rf"(?i:\b(?:user(?:name)?|log(?:in|on|out) (?:for|by|of|as))) {_USER}(?![=/\w])",
    _is_user,
)

# This matches a numeric date or a time, such as "2024-05-03", "3/5/24" or "09:30:01.250 +02:00".
_DATE_OR_TIME = re.compile(
    rf"(?<![\d+])(?<!\d[-./])(?:{_YEAR}[-./][01]?\d[-./][0-3]?\d|[0-3]?\d[-./][0-3]?\d[-./]{_YEAR}"
    r"|[0-3]?\d/[0-3]?\d/\d\d|[0-2]?\d:[0-5]\d(?::\d\d(?:[.,]\d{1,9})?(?: ?[-+]\d\d:?\d\d\b)?)?)"
    r"(?![-./]?\d)"
)
# `_PERIOD` matches a range such as "05/2019 - 2021", and a log's timestamp such as "240503 093001".
_MONTH_OF_YEAR = rf"(?:(?:[01]?\d[./-])?{_YEAR}|{_YEAR}[./][01]?\d)"
_PERIOD = re.compile(
    rf"(?<![\d+])(?<!\d[-./ ])(?:{_MONTH_OF_YEAR} ?- ?{_MONTH_OF_YEAR}"
    r"|(?:20)?\d\d[01]\d[0-3]\d [0-2]\d[0-5]\d[0-5]\d)(?![-./]?\d)"
)
# This matches a word that touches a number, such as "Tel" in "Tel2025550123". A run of hexadecimal
# digits does not count as a word.
_TOUCHING_WORD = re.compile(
    r"(?<![\w/.-])(?![A-Fa-f]+\d)(?:[A-Z]?[a-z]{2,20}|TEL|FAX)(?=[+(]?\d(?:[ .()-]{0,2}\d){8})"
    r"|(?<=[ .-]\d{4})(?!ext|[A-Fa-f]+\b)[A-Za-z][a-z]{1,20}\b"
)
# `personal` ends a web address at a bracket or a Chinese character, which a query may hold.
_REST_OF_URL = re.compile(rf"(?:[\[{{|^]|(?<=[/=])[{_HAN_AND_KANA}])[^\s<>\"，。]*(?<![.,;:!?')])")
# This matches groups of digits with separators between them, such as "(202) 555-0123 4111".
_DIGIT_RUN = re.compile(r"(?<![\w$€£¥.,/-])\(?\d++(?:(?:[ .-]|\) ?| ?\(| - )\d++)*+(?![\w%]|,\d)")
_DIGITS = re.compile(r"\d+")
_SIX_DIGITS = re.compile(r"\d(?:\D{0,3}\d){5}")
_NUMBER_LABELS = frozenset(["PHONE", "CARD", "IBAN", "NATIONAL_ID"])
# One number is looked for in at most this many neighbouring groups of digits.
_MAX_DIGIT_GROUPS = 6
# These are the lengths of the groups of digits in which such numbers are written.
_CARD_GROUPS = ([4, 4, 4, 4], [4, 6, 5], [4, 6, 4], [16], [15])
_NORTH_AMERICAN_GROUPS = ([3, 3, 4], [10], [3, 7], [1, 3, 3, 4], [11])
_LEADING_ZERO_REGIONS = ("GB", "FR", "AU", "NL", "IT", "CH", "JP", "IN", "DE")

# Where a tagger's find has no telling form, one of these words must stand this close to it.
_TAGGER_CUE_REACH = 80
_HOME_CUE = re.compile(
    r"(?i)\b(?:liv|resid|home|house|flat|apartment|addr|mov|stay|grew|corner|junction|intersection"
    r"|sen[dt]|deliver|ship|tenant)"
)
_SECRET_CUE = re.compile(
    r"(?i)pass|pw|secret|cred|combination|unlock|(?:log|sign).?in|(?:pin|code|key|token|otp)\b"
)
_BIRTH_WORD = re.compile(r"(?i)born|birth|\bb-?day|\bd\.?o\.?b\b|\bb\.|\bturn|\) was\b")
_UNIX_TIME = re.compile(r"1\d{9}(?:\d{3}){0,2}")  # in seconds, milliseconds or microseconds
_DAY_AND_MONTH = (
    rf"{_DAY} (?:January|February|March|April|May|June|July|August|(?:Sept|Nov|Dec)ember|October)\b"
)


def find_details(text: str, labels: Collection[str]) -> list[Match]:
    """Return the details with these labels in a normalised text.

    They may overlap. If two matches have the same span, the more reliable one comes first.
    """
    text = personal.with_ascii_twins(text).replace("\t", " ")
    matches = personal.find_personal(text, set(labels) - _NUMBER_LABELS)
    matches += _rest_of_urls(text, matches)
    if _DIGITS.search(text):
        matches += _find_numbers(text, _NUMBER_LABELS.intersection(labels))
        matches = [match for match in matches if not _is_non_personal_number(text, match)]
    matches += _DETECTORS.find(text, labels)
    if "USER" in labels and ":" in text:
        matches += _users_in_logs(text)
    if addresses.LABEL in labels:
        matches += addresses.find_addresses(text)
    if "\n" in text and _DIGITS.search(text):
        matches += _find_wrapped(text, labels, matches)
    return matches


def find_escaped_urls(text: str) -> list[Match]:
    """Find web addresses in a text as it was written, where %20 is not yet a space."""
    return personal.find_personal(text, ["URL"]) if "%" in text else []


def _rest_of_urls(text: str, matches: list[Match]) -> list[Match]:
    """Return longer matches for the URLs that continue past where `personal` ended them."""
    longer: list[Match] = []
    for match in sorted(match for match in matches if match.label == "URL"):
        is_covered = bool(longer) and match.end <= longer[-1].end
        if not is_covered and (rest := _REST_OF_URL.match(text, match.end)):
            longer.append(match._replace(end=rest.end()))
    return longer


def _find_numbers(text: str, labels: Collection[str]) -> list[Match]:
    """Find the numbers that can be validated, such as those of telephones and cards.

    Dates and times are first overwritten with "|", so that no number runs into one. Offsets stay
    the same.
    """
    for pattern in (_DATE_OR_TIME, _PERIOD):
        text = pattern.sub(lambda date: "|" * len(date[0]), text)
    matches = personal.find_personal(text, labels)
    if _SIX_DIGITS.search(text):
        without_touching_words = _TOUCHING_WORD.sub(lambda word: "|" * len(word[0]), text)
        if without_touching_words != text:
            text = without_touching_words
            matches += personal.find_personal(text, labels)
        is_taken = coverage(len(text), matches)
        for match in _valid_groups(text):
            if match.label in labels and not any(is_taken[match.start : match.end]):
                matches.append(match)
    return matches


def _valid_groups(text: str) -> Iterator[Match]:
    """Yield the valid card and telephone numbers inside longer runs of groups of digits.

    The search is greedy: from each group, it takes the longest stretch that is a valid number.
    """
    for run in _DIGIT_RUN.finditer(text):
        groups = list(_DIGITS.finditer(text, run.start(), run.end()))
        first = 0
        while first < len(groups):
            for last in reversed(range(first, min(first + _MAX_DIGIT_GROUPS, len(groups)))):
                start = groups[first].start()
                end = groups[last].end()
                if label := _label_of_number(text[start:end]):
                    has_bracket = text[start - 1 : start] == "(" and ")" in text[start:end]
                    yield Match(start - 1 if has_bracket else start, end, label)
                    first = last
                    break
            first += 1


def _label_of_number(number: str) -> str | None:
    """Return "CARD" or "PHONE" if a number is grouped like one and is valid, or else None."""
    if not 10 <= len(number) <= 24:
        return None
    groups = _DIGITS.findall(number)
    lengths = [len(group) for group in groups]
    digits = "".join(groups)
    # The numbers of the large card networks start with a digit from 2 to 6.
    if lengths in _CARD_GROUPS:
        return "CARD" if digits[0] in "23456" and personal.is_card(digits) else None
    if lengths in _NORTH_AMERICAN_GROUPS and personal.is_valid_phone(digits, ["US"]):
        return "PHONE"
    is_national = re.fullmatch(r"0[1-9]\d{8,9}", digits) and min(lengths) > 1
    if is_national and personal.is_valid_phone(digits, _LEADING_ZERO_REGIONS):
        return "PHONE"
    return None


def _is_non_personal_number(text: str, match: Match) -> bool:
    """Tell whether a match is an invoice's number, a version or a timestamp, and so must stay."""
    number = text[match.start : match.end]
    if match.label == "CARD" and number.isdigit() and number[0] == "1" and len(number) != 15:
        return True  # Unix times start with 1, and one in ten passes the check of a card.
    is_ambiguous = match.label in ("PHONE", "POSTCODE") and number[0] not in "+("
    if not (is_ambiguous or match.label == "IP"):
        return False
    is_after_program = re.search(r"[A-Z][a-z]+/$", text[max(0, match.start - 20) : match.start])
    if match.label == "IP" and is_after_program:
        return True  # This is a browser's version, as in Firefox/121.0.0.1.
    cue = _NON_PERSONAL_CUE.search(text, max(0, match.start - _NON_PERSONAL_CUE_REACH), match.start)
    if cue is None:
        return False
    if match.label == "IP":
        return cue[0].lower().startswith(("v", "build", "release", "firmware"))
    # "Caller ID" ends in the cue "id", but a telephone number follows it.
    return "caller" not in text[max(0, cue.start() - 8) : cue.start()].lower()


def is_plausible(text: str, match: Match) -> bool:
    """Tell whether what a tagger found has the form that its label needs."""
    detail = text[match.start : match.end]
    before = text[max(0, match.start - _TAGGER_CUE_REACH) : match.start]
    after = text[match.end : match.end + _TAGGER_CUE_REACH]
    has_letters = detail.lower() != detail.upper()
    if match.label == "USER":
        return len(detail) >= 3 and _is_user(detail)
    if len(detail) < 4:
        return False
    if match.label == "ADDRESS":
        # A place with no number, such as Wall Street, is personal only as somebody's home.
        is_home = _has_digits(1, detail) or _HOME_CUE.search(before)
        return bool(is_home) and not re.match(_DAY_AND_MONTH, detail)
    if match.label == "SECRET":
        is_word_with_digits = _has_digits(1, detail) and has_letters and " " not in detail
        return is_word_with_digits or bool(_SECRET_CUE.search(f"{before} {after}"))
    if match.label == "BIRTH_DATE":
        return bool(_BIRTH_WORD.search(f"{before} {after}"))
    # What the patterns know to be a date, a period or a timestamp is none of the tagger's numbers.
    detail = _PERIOD.sub("", _DATE_OR_TIME.sub("", personal.with_ascii_twins(detail)))
    if match.label == "PHONE" and (not _has_digits(6, detail) or _UNIX_TIME.fullmatch(detail)):
        return False
    if _is_non_personal_number(text, match):
        return False
    # A number plate or a British postcode may have few digits, but then it has letters.
    return _is_reference(detail) or (has_letters and len(detail) >= 5 and _has_digits(1, detail))


def _users_in_logs(text: str) -> Iterator[Match]:
    for line in re.finditer(_LOG_LINE, text):
        for match in _USER_IN_LOG.find(line[0]):
            yield Match(line.start() + match.start, line.start() + match.end, match.label)


def _find_wrapped(text: str, labels: Collection[str], known: list[Match]) -> Iterator[Match]:
    """Yield the details that wrap across a line break, by reading the text again as one line.

    If the start of such a number is already `known`, it is only extended when at least three more
    digits follow on the next line.
    """
    is_known = coverage(len(text), known)
    one_line = re.sub(r"(?<!\n)\n(?!\n)", " ", text)
    numbers = _find_numbers(one_line, _NUMBER_LABELS.intersection(labels))
    candidates = [match for match in numbers if not _is_non_personal_number(one_line, match)]
    candidates += _DETECTORS.find(one_line, {"BIRTH_DATE", "CARD", "ACCOUNT"}.intersection(labels))
    for match in candidates:
        _, line_break, last_line = text[match.start : match.end].rpartition("\n")
        continues_number = _has_digits(3, last_line) and not is_known[match.end - 1]
        if line_break and (continues_number or not is_known[match.start]):
            yield match
