"""People and towns from many countries, out of Faker's lists.

The corpora have few of these, so a tagger would otherwise take any foreign word for a person.
"""

import re

from faker import Faker

#: Faker has real towns for these locales. For most others it makes towns up from people's names.
TOWN_LOCALES = (
    "cs_CZ de_AT de_CH de_DE en_IN fi_FI hr_HR id_ID it_IT nl_BE nl_NL pl_PL pt_PT ro_RO sk_SK "
    "sl_SI sv_SE"
)
PEOPLE_LOCALES = TOWN_LOCALES + " en_IE en_NZ es_ES es_MX et_EE fr_FR hu_HU lv_LV no_NO pt_BR tr_TR"
DRAWS_PER_LOCALE = 100
# This leaves out whatever holds a mark that has a meaning in a template.
_PLAIN_NAME = re.compile(r"[^\W\d_]+( [^\W\d_]+){0,2}")


def world_lists():
    """Return entries for the templates' lists of towns, given names and surnames."""
    return {
        "town": _drawn(TOWN_LOCALES, "city"),
        "far_given": _drawn(PEOPLE_LOCALES, "first_name"),
        "far_surname": _drawn(PEOPLE_LOCALES, "last_name"),
    }


def _drawn(locales, provider):
    names = set()
    for locale in locales.split():
        faker = Faker(locale, use_weighting=False)
        faker.seed_instance(0)
        names.update(faker.format(provider) for _ in range(DRAWS_PER_LOCALE))
    return sorted(filter(_PLAIN_NAME.fullmatch, names))
