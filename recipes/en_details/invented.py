"""Invented people, addresses, numbers and secrets, from Faker's locales.

`pools` returns lists that the templates name. Most of the dev set's locales are its own, so it
measures forms of address that the tagger never saw.
"""

import datetime
import re
import string

from faker import Faker

#: This stands for a line break in a template, where white space is not kept.
LINE_BREAK = "⏎"

# A locale that is listed several times is drawn more often.
TRAINING_LOCALES = (
    "en_US en_US en_US en_US en_GB en_GB en_GB en_CA en_AU en_IN en_IE en_PH de_DE de_AT fr_FR "
    "fr_CA es_ES es_MX es_CO it_IT pt_BR pt_PT nl_NL sv_SE da_DK no_NO fi_FI pl_PL cs_CZ hu_HU "
    "hr_HR sl_SI id_ID"
).split()
DEV_LOCALES = "en_US en_GB en_NZ de_CH fr_CH nl_BE es_AR sk_SK ro_RO".split()

_DATE_FORMATS = (
    "%Y-%m-%d|%d/%m/%Y|%m/%d/%Y|%-m/%-d/%y|%-m/%-d/%Y|%d.%m.%Y|%d-%m-%Y|%d-%b-%Y|%-d %B %Y|"
    "%B %-d, %Y|%b %-d %Y|%-d %b %Y|%-dth of %B %Y|%B %-dth|%-d %B|%B %-dth, %Y|%Y/%m/%d|%B %Y"
).split("|")
# In these shapes, as in Faker's `bothify`, # is a digit, % is one from 1 to 9, and ? is a letter.
_CODE_SHAPES = (
    "%#### %##### %###### ######## ######## ######### ########## ########### ############ "
    "####-#### ###-###-### ##-####-## ####-####-## ##-####### ###-##-## ?####### ??###### "
    "???###### ??-###### ???-##### ?##-###-### ??-####-#### #####?? ######-? ?#?#?### ??##??### "
    "####_#### ###_###_### ##_##_##_## ####_####_#### ??_###### ####/##### ??/##/#####"
).split()
_PHONE_SHAPES = (
    "%##-#### %##_#### %####### %###_#### ##_##_##_## %##_###_### %#_###_##_## 0##_###_#### "
    "0####_###### (0#)_####_#### (%##)_###-#### %##-###-#### %##.###.#### %######### 0#########"
).split()


def pools(locales, size, rng):
    """Return `size` invented values of each kind, by the name that templates use for it."""
    fakers = {locale: Faker(locale, use_weighting=False) for locale in dict.fromkeys(locales)}
    for faker in fakers.values():
        faker.seed_instance(rng.random())
    makers = {
        "address": _address,
        "street_address": lambda faker, rng: faker.street_address(),
        "street": lambda faker, rng: faker.street_name(),
        "postcode": lambda faker, rng: faker.postcode(),
        "town": lambda faker, rng: faker.city(),
        "company": lambda faker, rng: faker.company(),
        "full_name": lambda faker, rng: f"{faker.first_name()} {faker.last_name()}",
        "given": lambda faker, rng: faker.first_name(),
        "surname": lambda faker, rng: faker.last_name(),
        "phone": _phone,
        "user": _user_name,
        "email": lambda faker, rng: faker.free_email(),
        "national_id": _national_id,
        "code": lambda faker, rng: _in_shape(faker, rng.choice(_CODE_SHAPES)),
    }
    values = {}
    for name, make in makers.items():
        values[name] = [make(fakers[rng.choice(locales)], rng) for _ in range(size)]

    english = fakers["en_US"]
    english_makers = {
        "secret": lambda: _secret(english, rng),
        "card": lambda: _card(english, rng),
        "birth_date": lambda: _date(rng, 1925, 2022),
        "date": lambda: _date(rng, 1960, 2030),
        "country": english.country,
        "job": english.job,
        "word": english.word,
        "slogan": english.catch_phrase,
        "url": english.url,
        "ip": english.ipv4,
        "file": english.file_name,
        "uuid": english.uuid4,
        "hash": lambda: english.sha256()[: rng.choice([7, 12, 32, 40, 64])],
    }
    for name, make in english_makers.items():
        values[name] = [make() for _ in range(size // 2)]
    return {name: list(map(_as_entry, entries)) for name, entries in values.items()}


def _as_entry(value):
    """Write line breaks as templates do, and drop the signs that have a meaning in one."""
    return re.sub(r"[<>{}~]", "", value.strip()).replace("\n", LINE_BREAK)


def _in_shape(faker, shape):
    """Fill a shape in. An underscore in it stands for a space."""
    return faker.bothify(shape, letters=string.ascii_uppercase).replace("_", " ")


def _date(rng, first_year, last_year):
    date = datetime.date(rng.randint(first_year, last_year), rng.randint(1, 12), rng.randint(1, 28))
    return date.strftime(rng.choice(_DATE_FORMATS))


def _address(faker, rng):
    """Return an address as its country writes it, or with its parts as a person may type them."""
    if rng.random() < 0.35:
        lines = faker.address().split("\n")
    else:
        lines = [*_street_lines(faker, rng), *_town_lines(faker, rng)]
    if len(lines) > 1 and rng.random() < 0.25:
        lines.append(faker.current_country() if rng.random() < 0.5 else faker.country())
    separators = rng.choice([[", "], [", "], ["\n"], ["\n"], [" "], [", ", " ", "\n", ",\n"]])
    address = lines[0] + "".join(rng.choice(separators) + line for line in lines[1:])
    return rng.choices([address, address.lower(), address.upper()], [88, 8, 4])[0]


def _street_lines(faker, rng):
    number = str(rng.randint(1, 10 ** rng.choice([1, 2, 2, 3, 4])))
    street = faker.street_name()
    line = rng.choices(
        [
            faker.street_address(),
            f"{number} {street}",
            f"{street} {number}",
            f"{rng.choice(['PO Box', 'P.O. Box', 'Box', 'Postbox', 'RR 2 Box'])} {number}",
        ],
        [45, 30, 20, 5],
    )[0]
    if rng.random() < 0.7:
        return [line]
    unit_word = rng.choice("Apt. Apt Apartment Suite Ste Flat Unit Floor Room Block #".split())
    unit = f"{unit_word} {_in_shape(faker, rng.choice(['%', '%#', '###', '%?', '?']))}"
    return rng.choice([[line, unit], [f"{line} {unit}"], [unit, line], [f"{unit} {line}"]])


def _town_lines(faker, rng):
    """Return some of a town, a region and a postcode. People put the postcode anywhere."""
    if rng.random() < 0.3:
        return []
    lines = [faker.city()]
    if rng.random() < 0.4:
        has_regions = hasattr(faker, "administrative_unit") and rng.random() < 0.5
        lines.append(faker.administrative_unit() if has_regions else _in_shape(faker, "??"))
    if rng.random() < 0.7:
        lines.insert(rng.choice([0, len(lines), len(lines)]), faker.postcode())
    return lines


def _phone(faker, rng):
    if rng.random() < 0.6 and hasattr(faker, "phone_number"):
        return faker.phone_number()
    return _in_shape(faker, rng.choice(_PHONE_SHAPES))


def _national_id(faker, rng):
    if rng.random() < 0.5:
        return faker.ssn()
    return _in_shape(faker, rng.choice(_CODE_SHAPES))


def _card(faker, rng):
    number = faker.credit_card_number()
    groups = re.findall(r"\d{1,4}", number)
    return rng.choice([number, " ".join(groups), "-".join(groups)])


def _user_name(faker, rng):
    given = faker.first_name().split()[0]
    surname = faker.last_name().split()[-1]
    words = faker.word(), faker.word()
    number = rng.choice(["", rng.randint(1, 99), rng.randint(1960, 2010)])
    return rng.choice(
        [
            faker.user_name(),
            faker.user_name(),
            f"{given[0]}{surname}".lower(),
            f"{given}{rng.choice('._-')}{surname}{number}".lower(),
            f"{given}{number}".lower(),
            f"{given}{surname[0]}{number}",
            f"{words[0]}_{words[1]}{number}",
            f"{words[0].title()}{words[1].title()}{number}",
        ]
    )


def _secret(faker, rng):
    word = rng.choice([faker.word(), faker.first_name(), faker.color_name()])
    number = rng.choice([rng.randint(1, 999), rng.randint(1960, 2030)])
    sign = rng.choice(["", "", "!", "!", "#", "$", "*", "?", "@"])
    return rng.choice(
        [
            faker.password(rng.randint(6, 16)),
            faker.password(rng.randint(8, 32), special_chars=False),
            f"{word}{number}{sign}",
            f"{word.title()}{sign}{number}",
            f"{word.title()}{faker.word().title()}{number}{sign}",
            word.translate(str.maketrans("aeios", "4310$")) + str(number),
            rng.choice(["-", "", "_"]).join(faker.words(rng.randint(2, 4))),
            faker.md5(),
        ]
    )
