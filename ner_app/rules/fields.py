"""What the name of a field says about its value, and what neighbouring words say about a name.

A column's header, a JSON key, and the word before a colon in a text are all names of fields. Under
`surname` the one word "Will" is a name, and under `invoice` ten digits are no telephone number.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ner_app.rules.addresses import CAPITAL
from ner_app.rules.details import CODE, DATE, USER_NAME
from ner_app.rules.matchers import Match
from ner_app.rules.personal import with_ascii_twins

#: The label of people's names, until the redactor puts its tagger's own label in its place.
PERSON = "PER"


class Field(NamedTuple):
    """One sort of field, with two regular expressions for the values that fit its name."""

    label: str | None  # None means that the values are not personal in themselves.
    cell: str = ""  # This is searched for in a whole value, such as a table's cell.
    in_text: str = ""  # This must match after "name:" in running text, and marks the value's end.


_LETTER = r"[^\W\d_]"
_NAME_WORD = rf"{CAPITAL}(?:\.|{_LETTER}|['-]{_LETTER}){{0,40}}+"
_PARTICLE = r"(?:(?:van|von|der|den|de|del|da|di|la|le|bin|al) ){0,2}"
# This matches up to four capitalised words, such as "Ada K. Lovelace" or "Berg, Jan van der Meer".
_FULL_NAME = rf"{_NAME_WORD}(?:,? {_PARTICLE}{_NAME_WORD}(?![\w:=])){{0,3}}"
# A value ends before a delimiter, at the end of its line, or before the next `key=`.
_VALUE_ENDS = r"(?=[\"',;&)\]\n\t]|\.?$|\.\n| \w+=)"
_SHORT_NAME = rf"{_FULL_NAME}|[一-鿿]{{2,4}}|{_LETTER}{{2,30}}(?: {_LETTER}{{2,30}})?{_VALUE_ENDS}"
# A secret is everything between quotes, or else it runs up to a space, a quote or the next `&key=`.
_SECRET = (
    r"(?<=[\"'])[^\"'\n]{1,2000}(?=[\"'])"
    r"|(?:Bearer |Basic )?[^\s\"']{1,2000}?(?=&\w+=|[,;]?(?:[\s\"']|$))|\S{2000}"
)
_LONG_TOKEN = r"(?=[\w.+/=-]{0,200}\d)[\w.+/=-]{12,200}"

#: In a cell, a name is up to six words without digits, @, colons or slashes.
NAME = Field(PERSON, rf"^(?=.*{_LETTER})[^\s\d@:/]+(?:\s+[^\s\d@:/]+){{0,5}}$", _SHORT_NAME)
# A customer or an owner may be a person, so here only what is written like a name counts.
_ROLE = Field(PERSON, rf"^(?:{_FULL_NAME}|[一-鿿]{{2,4}})$", rf"{_FULL_NAME}{_VALUE_ENDS}")
_USER_NAME = Field("USER", r"^\S+(?: \S+)?$", USER_NAME)
# "User:" also opens a turn in a chat.
_USER = Field(
    "USER", rf"^(?=.*{_LETTER})\S+$", rf"(?<==)(?:{USER_NAME})|(?:{USER_NAME})(?=[\"',;)\]\n]|$)"
)
# In a cell, a telephone number has at least five digits, and does not start like a date.
_PHONE = Field(
    "PHONE",
    r"^(?!\d{4}-\d\d-\d\d)(?=.{5,60}$)(?:\D*\d){5}",
    r"[+(]{0,2}\d(?:[ ./()-]{0,2}\d){5,16}",
)
_ADDRESS = Field("ADDRESS", r"\w", r"(?=[^\n\t\"]{0,60}\d)(?=\S+ \S)[^\n\t\"]{5,120}")
_BIRTH_DATE = Field("BIRTH_DATE", r"\d", DATE)
#: Ids, amounts and timestamps stay as they are.
IDENTIFIER = Field(None, r"^(?=.*\d)(?:[^\s@]+|(?:[\W\d]|[A-Z]{1,3}\b)+)$")
_ORDINARY = Field(None)

# Each name is written in lower case, with its words joined.
_NAMES_OF_FIELDS = {
    NAME: "name surname lastname firstname forename fname lname fullname nickname givenname "
    "familyname middlename namefirst namelast namegiven namefamily initials vorname nachname "
    "familienname geburtsname nom prénom prenom nombre apellido cognome nome sobrenome naam "
    "achternaam voornaam namn efternamn förnamn navn imię nazwisko фамилия имя отчество фио 姓名 "
    "名字 姓 名 氏名 联系人",
    _ROLE: "customer client patient author owner assignee assignedto manager contact sender "
    "recipient employee student teacher doctor physician nurse speaker reporter guardian spouse "
    "mother father person applicant candidate cardholder holder nextofkin createdby modifiedby "
    "updatedby approvedby signedby attendee participant guest tenant payee beneficiary reviewer "
    "interviewer interviewee respondent first last given family kunde kin staff guarantor "
    "landlord carer caregiver donor volunteer trainee supervisor",
    _USER_NAME: "username login loginname logname screenname handle nick accountname "
    "samaccountname ruser benutzername 用户名",
    _USER: "user usr benutzer usuario utilisateur",
    Field("EMAIL", r"@|\bat\b|^\S+\.\S+$"): "email emailaddress mail courriel correo 邮箱",
    _PHONE: "phone telephone tel mobile mob cell cellphone fax landline msisdn whatsapp callerid "
    "phonenumber mobilenumber contactnumber contactno homephone workphone mobilephone telefon "
    "telefonnummer handy téléphone portable teléfono telefono telefone celular móvil telefoon "
    "телефон 电话 手机 手机号 联系电话 电话号码 手机号码 電話",
    _BIRTH_DATE: "dob birth birthdate birthday dateofbirth birthyear born yob geburtsdatum "
    "geburtstag naissance nacimiento nascimento nascita geboortedatum рождения 生日 出生日期",
    _ADDRESS: "address addr street streetname streetaddress addressline housenumber adresse "
    "anschrift straße strasse dirección direccion indirizzo endereço adres адрес 地址 住址",
    Field("POSTCODE", r"\d"): "zip zipcode postcode postalcode postal plz cep codepostal 邮编",
    Field("NATIONAL_ID", r"\d", CODE): "ssn socialsecurity nationalid nationalinsurance nino nhs "
    "ninumber passport passportid taxid tin itin driverslicense driverlicense drivinglicence "
    "licensenumber licencenumber licenseplate idcard pesel cpf dni bsn aadhaar personnummer 身份证 "
    "身份证号",
    Field(
        "ACCOUNT", r"^(?!-?\d+\.\d\d?$)(?:\D*\d){4}", rf"(?=[\w -]{{0,8}}\d{{3}}){CODE}"
    ): "account acct "
    "accountnumber bankaccount routing sortcode mrn medicalrecord recordnumber recordno policy "
    "patientnumber patientno membernumber membershipnumber customernumber customerno insurance "
    "insuranceid ac bankac konto kontonummer kundennummer 账号",
    Field("IBAN", r"\d"): "iban",
    Field("CARD", r"(?:\D*\d){3}"): "card cardnumber creditcard cc ccnum pan cvv cvc 卡号",
    Field("IP", r"\d[.:]"): "ip ipaddress ipaddr macaddress",
    Field("SECRET", r"\S", _SECRET): "password passwd pwd pw passphrase passcode passwordhash pin "
    "secret apikey secretkey accesskey privatekey accesstoken refreshtoken authtoken apitoken "
    "pincode accesscode securitycode doorcode recoverycode verificationcode "
    "authorization cookie securityanswer passwort kennwort contraseña senha пароль 密码",
    Field("SECRET", rf"^{_LONG_TOKEN}$", _LONG_TOKEN): "token key auth credential signature pass",
    IDENTIFIER: "id uuid guid sku isbn ean upc ref reference order invoice ticket tracking serial "
    "transaction index row version build amount price total subtotal cost balance sum tax fee "
    "salary revenue quantity qty count score rating size timestamp ts time date datetime created "
    "updated modified at year month day duration hash checksum code betrag datum montant 金额 日期",
    _ORDINARY: "text note comment message body subject title description summary content review "
    "feedback status state type kind category label tag role level priority source channel city "
    "town country county region language lang locale currency unit value data item product company "
    "organization organisation department dept team gender sex age url link website file path from "
    "to question answer reason result method action event sheet verified active enabled",
}
_FIELDS = {name: field for field, names in _NAMES_OF_FIELDS.items() for name in names.split()}
# These say which of several fields this one is, as in `phone_home` or `Address line 2`.
_QUALIFIERS = frozenset(
    "number num no nr line home work office business primary secondary other alt main personal "
    "private raw str list optional required".split()
)
# `product_name` holds no person's name.
_NON_PERSON_NOUNS = frozenset(
    "product item company business organization organisation org brand store shop vendor supplier "
    "file folder dir path host server domain app application service package module class function "
    "method field column table sheet database db key tag label category type group team department "
    "project task job event plan course school city country state region place location model "
    "device test step queue bucket role tool process logger metric color colour bank campaign "
    "dataset branch repo repository image container cluster channel font style theme drug".split()
)
_EMPTY_VALUES = frozenset(
    "n/a na nan none null nil unknown true false yes no tbd anonymous redacted total".split()
)
# A key inside an object with one of these labels inherits it, as in {"phone": {"value": ...}}.
_INHERITED_LABELS = ("PHONE", "ADDRESS", "BIRTH_DATE", "CARD", "ACCOUNT", "NATIONAL_ID")
_MAX_NAME_LENGTH = 100
_MAX_VALUE_LENGTH = 2000
# This matches the separator in `name: value`, `name=value`, `"name": "value"` or `**name:** value`.
_BEFORE_VALUE = re.compile(r"(?<=[^\W\d])[\"'*]{0,2} ?[:=](?![:=/])\*{0,2}[ \t]?[\"']?")
_NOT_IN_NAME = re.compile(r"[^\w '-]")
_NAME_REACH = 40  # A field's name is looked for in this many characters before the separator.


def _words(name: str) -> list[str]:
    """Return a name's words in lower case: "homePhone (optional)" gives "home" and "phone"."""
    without_asides = re.sub(r"\([^()]*\)|['’]s\b", "", name[-_MAX_NAME_LENGTH:])
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", without_asides)
    return re.findall(rf"{_LETTER}+", spaced.lower().replace("e-mail", "email"))


@lru_cache(maxsize=4096)
def field_named(name: str, parent: str = "") -> Field | None:
    """Return the sort of field that has this name, inside an object that is named `parent`."""
    words = _words(name)
    field = _field_by_last_words(words)
    while field is None and words and words[-1] in _QUALIFIERS:
        words.pop()
        field = _field_by_last_words(words)

    parent_words = _words(parent)
    if field is NAME and words[-1] in ("name", "names"):
        # This is the word before "name", if there is one, such as "product" in `product.name`.
        owner = [*parent_words, *words][-2:-1]
        if owner and {owner[0], owner[0].removesuffix("s")} & _NON_PERSON_NOUNS:
            return _ORDINARY
    if parent_words and (field is None or words in (["value"], ["date"], ["year"], ["day"])):
        outer = field_named(parent)
        if outer and outer.label in _INHERITED_LABELS:
            return outer
    if words in (["first"], ["last"], ["given"], ["family"]) and parent_words[-1:] == ["name"]:
        return NAME
    return field


def _field_by_last_words(words: list[str]) -> Field | None:
    """Look up the last three words of a name, then the last two, then the last one.

    Each is also tried without a plural ending.
    """
    for count in (3, 2, 1):
        key = "".join(words[-count:])
        field = _FIELDS.get(key) or _FIELDS.get(key.removesuffix("s"))
        if field is None and key.endswith("sses"):
            field = _FIELDS.get(key.removesuffix("es"))
        if field:
            return field
    return None


def is_plain_name(name: str) -> bool:
    """Tell whether a header or a key is made only of words that name fields."""
    words = _words(name)
    if not words or re.search(r"[@(]|\d{3}", name):
        return False
    if "".join(words) in _FIELDS:
        return True
    return all(
        _field_by_last_words([w]) or w in _QUALIFIERS or w in _NON_PERSON_NOUNS or w == "of"
        for w in words
    )


def fits(field: Field, value: str) -> bool:
    """Tell whether a whole value is what the name of its field says."""
    value = value.strip()
    if not field.cell or len(value) > _MAX_VALUE_LENGTH or value.lower() in _EMPTY_VALUES:
        return False
    return bool(re.search(field.cell, value))


def label_of_value(field: Field, value: str) -> str | None:
    """Return the label of a whole value, if its field makes it a personal detail."""
    if fits(field, value):
        return field.label
    # A field for people may hold their user names, and the other way round.
    if field in (NAME, _ROLE) and re.fullmatch(r"[a-z][a-z._]{2,}\d{0,4}", value):
        return "USER" if fits(_USER, value) else None
    if field is _USER and fits(_ROLE, value):
        return PERSON
    return None


def find_named_values(text: str) -> Iterator[Match]:
    """Yield the details that a normalised text writes as `name: value` or `name=value`."""
    text = with_ascii_twins(text)
    for separator in _BEFORE_VALUE.finditer(text):
        before = text[max(0, separator.start() - _NAME_REACH) : separator.start()]
        last_words = _NOT_IN_NAME.split(before)[-1].split()[-3:]
        if "=" in separator[0]:
            last_words = last_words[-1:]
        field = field_named(" ".join(last_words))
        if not (field and field.label and field.in_text):
            continue
        value = re.compile(field.in_text).match(text, separator.end())
        # In `user= host=x` the value is empty, and what follows the space is the next field.
        is_next_field = (
            "=" in separator[0] and separator[0].endswith(" ") and " =" not in separator[0]
        )
        if value and not is_next_field and value[0].lower() not in _EMPTY_VALUES:
            yield Match(value.start(), value.end(), field.label)


# These are common Chinese surnames, without the characters that more often open another word.
_CHINESE_SURNAMES = (
    "王李张張刘劉陈陳杨楊黄黃赵趙吴吳周徐孙孫马馬朱胡郭何林罗羅郑鄭梁谢謝宋唐许許韩韓冯馮邓鄧曹彭曾肖田董袁潘"
    "蒋蔣蔡余杜叶葉程苏蘇魏吕呂丁沈姚卢盧姜崔钟鍾谭譚陆陸汪范金石廖贾夏韦傅白邹孟熊秦邱江尹薛闫段雷侯龙史陶"
    "黎贺顾毛郝龚邵钱严覃武戴莫孔汤康易乔赖文施洪季芦牛葛齐邢聂伍庞颜倪庄岳鲁翟殷詹申耿兰焦俞左柳甘祝宁符舒"
    "阮柯纪梅童凌毕裴霍涂苗谷盛曲翁冉骆蓝辛靳柴蒙鲍喻祁蒲滕屈饶牟艾尤穆卓古吉缪项褚娄窦戚岑景宫费卜冷晏席"
    "卫米柏宗瞿桂佟臧闵苟邬卞姬仇栾隋刁沙荣巫寇桑郎甄丛仲虞敖巩佘池麻苑迟邝储鞠荆冀胥楚鄢谌奚粟蔺屠廉慕"
)
# A name has one or two characters after the surname, and no particle or verb of saying is one.
_NOT_IN_CHINESE_NAME = (
    "的了在是说說和与與等也都就对對把被给給称表告介向将將已于於到从從们們省市区县镇路街号"
)
_CHINESE_NAME = (
    rf"(?:欧阳|司马|上官|诸葛|[{_CHINESE_SURNAMES}])(?:(?![{_NOT_IN_CHINESE_NAME}])[一-鿿]){{1,2}}"
)
_CHINESE_ROLES = (
    "[居村市]民|[记記患作死伤]者|[客用住]户|[业户车店]主|学生|老师|教师|医生|护士|司机|员工|民警|律师|经理|主任|书记"
    "|[局校院村镇县市队组]长|[收寄发]件人|收货人|联系人|负责人|当事人|申请人|被告人?|原告|嫌疑人|志愿者|老人|我叫|名叫"
)
_NAME_AFTER_ROLE = re.compile(rf"(?:{_CHINESE_ROLES})[: ]?({_CHINESE_NAME})")
_NAME_ALONE = re.compile(rf"(?<![^\s,;:、\d])({_CHINESE_NAME})(?![^\s,;(、\d收])")
_MOBILE_NUMBER = re.compile(r"1\d\d[ -]?\d{4}[ -]?\d{4}")


def find_chinese_names(text: str) -> Iterator[Match]:
    """Yield the names that follow a role, or that stand alone in a line with a mobile number."""
    if text.isascii():
        return
    text = with_ascii_twins(text)
    for name in _NAME_AFTER_ROLE.finditer(text):
        yield Match(name.start(1), name.end(1), PERSON)
    for line in re.finditer(r"[^\n]+", text):
        if _MOBILE_NUMBER.search(line[0]):
            for name in _NAME_ALONE.finditer(text, line.start(), line.end()):
                yield Match(name.start(1), name.end(1), PERSON)


# These surnames are also ordinary words, so a tagger misses them when they are in lower case.
_WORD_SURNAME = re.compile(
    r" (?:brown|white|black|green|gr[ae]y|young|king|hill|woods?|stone|fields?|park|price|page"
    r"|cook|baker|bell|lane|west|bush|ford|hall|rice|hunt|banks|fox|wolfe?|bird|lamb|snow|frost"
    r"|rose|reed|cross|knight|bishop|mason|porter|hunter|fisher|carpenter|gardener|shepherd|marsh"
    r"|brooks?|rivers|wells|mills|berry|sharp|swift|strong|moss|lake|ward|booth|chambers)\b"
)
# This matches a nickname and the surname after it, as in `Edwin "Buzz" Aldrin`.
_NICKNAME = re.compile(rf" [\"“'‘«(][^\"“”'‘’«»()\n]{{1,30}}[\"”'’»)] {CAPITAL}{_LETTER}+")
_EPONYMS = (
    "Addison Alzheimer Asperger Barrett Bell Burkitt Creutzfeldt-Jakob Crohn Cushing Down Duchenne "
    "Dupuytren Ehlers-Danlos Epstein-Barr Ewing Gaucher Gilbert Graves Guillain-Barr[eé] Hashimoto "
    "Hodgkin Huntington Kaposi Kawasaki Klinefelter Lyme Marfan M[eé]ni[eè]re Paget Parkinson "
    "Raynaud Rett Reye Sj[oö]gren Tay-Sachs Tourette Turner Wernicke Whipple Williams Wilms Wilson"
)
_CONDITION = (
    r"disease|syndrome|lymphoma|sarcoma|palsy|thyroiditis|o?esophagus|dystrophy|virus|tumou?r"
    r"|contracture|phenomenon|chorea|encephalopathy|dementia"
)
# A disease that is named after a person names no patient. Nor does the name of an HTML tag.
_NO_PERSON = re.compile(
    rf"\b(?:[Nn]on-)?(?:{'|'.join(_EPONYMS.split())})(?:['’]s?)? (?:{_CONDITION})\b"
    r"|\b(?:Alzheimer|Parkinson|Crohn|Asperger|Tourette)['’]s\b(?! [a-z]{4})"
    r"|</?(?i:[abipqsu]|[uod]l|li|d[dt]|t[dhr]|h[1-6r]|br|em|div|span|img|pre|sub|sup|nav|mark"
    r"|table|tbody|thead|strong|font|code|form|label|body|head|html|meta|link)(?=/?>| [\w-]+=)"
)
# In a system log, the program follows the time and the host: "10:00:01 web1 cron[41]:". Elsewhere
# the word before such a number may be a person, with a footnote's mark.
_PROGRAM_IN_LOG = re.compile(r"\d\d:\d\d:\d\d\S{0,16} \S{1,64} ([a-z][\w./-]{0,39})\[\d+\]:")


def no_person_spans(text: str) -> list[tuple[int, int]]:
    """Return the stretches of a text that a tagger may take for people, though they are none."""
    programs = [match.span(1) for match in _PROGRAM_IN_LOG.finditer(text)]
    return [match.span() for match in _NO_PERSON.finditer(text)] + programs


def is_month_in_date(text: str, name: Match) -> bool:
    """Tell whether a name such as May stands beside a day or a year, and so is a month here."""
    if text[name.start : name.end] not in ("Jan", "April", "May", "June", "August"):
        return False
    follows_day = re.search(r"\d(?:st|nd|rd|th)? $", text[max(0, name.start - 4) : name.start])
    return bool(
        follows_day or re.match(r" (?:\d\d?|\d{4})(?:\b|[a-z])", text[name.end : name.end + 6])
    )


def completed_names(text: str, names: Sequence[Match]) -> list[Match]:
    """Return longer matches for the names that continue with a nickname or a lower-case surname.

    `names` must be in the order of the text. Names that do not continue are not returned.
    """
    completed = []
    for name, following in zip(names, [*names[1:], None], strict=False):
        is_given_name = (
            text[name.start : name.end].istitle() and text[name.start : name.end].isalpha()
        )
        if is_given_name and (surname := _WORD_SURNAME.match(text, name.end)):
            completed.append(name._replace(end=surname.end()))
        nickname = _NICKNAME.match(text, name.end)
        if nickname and following and following.start < nickname.end():
            completed.append(name._replace(end=max(following.end, nickname.end())))
    return completed
