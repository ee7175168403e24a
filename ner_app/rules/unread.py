"""Finds the text that redaction removes unread, because no tagger can judge it."""

import re
from functools import cache

from ner_app.text.languages import ReadingCheck
from ner_app.text.spans import Span

_HAN_RUN = re.compile("[\u3400-\u9fff]+")
_KANA = "ぁ-ゖァ-ヺー"
_CYRILLIC_WORD = "[\u0400-\u04ff]+"
_JAPANESE_NAME = (re.compile(f"[{_KANA}・々一-鿿]+"), re.compile(f"(?=.*[{_KANA}]).{{2,12}}"))
# For each script, these match a run of its text, and those runs that are as short as a name.
_FOREIGN_NAMES = {
    "CJK": (_HAN_RUN, re.compile(".{2,4}")),
    "HIRAGANA": _JAPANESE_NAME,
    "KATAKANA": _JAPANESE_NAME,
    "CYRILLIC": (
        re.compile(f"{_CYRILLIC_WORD}(?:[ -]{_CYRILLIC_WORD})*"),
        re.compile(r"(?=..)\S+(?: \S+){0,2}"),
    ),
}


def find_unread(line: str, read_scripts: frozenset[str]) -> list[Span]:
    """Return the parts of a line that no tagger can judge, each labelled with its script."""
    unread = _reading_check(read_scripts)(line)
    spans = list(unread.spans) if unread else []
    # A name's worth of another script in a Latin sentence gives its tagger no context.
    for script, (run_pattern, name_pattern) in _FOREIGN_NAMES.items():
        runs = list(run_pattern.finditer(line)) if script in read_scripts else []
        if runs and len(re.findall("[A-Za-z]+", line)) > max(2, len(runs)):
            spans += [Span(*run.span(), "") for run in runs if name_pattern.fullmatch(run[0])]
    return spans


@cache
def _reading_check(read_scripts: frozenset[str]) -> ReadingCheck:
    # An empty list of scripts would turn the check off, so the made-up script "NONE" stands in.
    return ReadingCheck(sorted(read_scripts) or ["NONE"], languages=())
