"""CoNLL-U, and CoNLL-U Plus, which names its own columns.

Ranges (`3-4`) and empty nodes (`8.1`) are no words. Labelled data has two more kinds of column:
`sentence_text`, from `# text`, and the attribute of MISC that holds entities, such as `name=B-PER`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import tee

from ner_app.errors import DataError
from ner_app.formats import names
from ner_app.formats.contract import CERTAIN, ENTITIES, TEXTS, TOKEN_TAGS, Format
from ner_app.formats.registry import register_format
from ner_app.formats.table import Rows, Table, numbered_columns, unique_names
from ner_app.formats.text_file import TextFile
from ner_app.formats.token_rows import DOCUMENT_START, TEXT_COMMENT, is_tag, stripped_sample
from ner_app.text.schemes import OUTSIDE

COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
SENTENCE_TEXT = "sentence_text"
_DECLARED = re.compile(r"#\s*global\.columns\s*=(.+)")
_WORD_LINE = re.compile(r"\d+([-.]\d+)?(\t[^\t]*){5}\t(\d+|_)(\t[^\t]*){3}")
_NO_WORD = re.compile(r"\d+[-.]\d+")
_ATTRIBUTE = re.compile(r"[\t|](\w+)=([^\t|\r\n]*)")
_UNFILLED = ("_", "*", "-", "")


def recognises(file: TextFile) -> float:
    lines = [line for line in file.filled_lines if not line.startswith("#")]
    is_regular = sum(bool(_WORD_LINE.match(line)) for line in lines) > 0.9 * len(lines)
    return CERTAIN * bool(is_regular or _DECLARED.match(file.filled_lines[0]))


def read(file: TextFile) -> Table:
    if declared := _DECLARED.match(file.filled_lines[0]):
        columns = unique_names(declared[1].split())
    else:
        widths = Counter(
            line.rstrip().count("\t") + 1 for line in file.filled_lines if line[0] != "#"
        )
        columns = [*COLUMNS, *numbered_columns(max(widths, key=widths.__getitem__, default=0))[10:]]
    lines: Rows = enumerate(file.lines(), 1)
    table = Table(file, "conllu", list(columns), iter(()))
    table.has_header, table.understood["separator"] = False, "tab"
    keys = _entity_attributes(file) if "MISC" in columns and file.labelled else []
    if file.labelled:
        table.columns = unique_names([*columns, *keys, SENTENCE_TEXT])
    else:
        lines, table.lines = tee(lines)
    table.rows = _rows(table, lines, columns, keys)
    return _with_entities(table) if file.wants == ENTITIES else table


def _entity_attributes(file: TextFile) -> list[str]:
    values = defaultdict(set)
    for key, value in _ATTRIBUTE.findall(file.head[: file.head.rfind("\n") + 1] or file.head):
        values[key].add(value)
    return [
        key
        for key, found in values.items()
        if key.casefold() in ("ne", "ner") or (all(map(is_tag, found)) and _has_entities(found))
    ]


def _has_entities(tags: Iterable[str]) -> bool:
    return any(tag == OUTSIDE or tag.startswith(("B-", "I-", "S-", "U-")) for tag in tags)


def _rows(table: Table, lines: Rows, columns: list[str], keys: list[str]) -> Rows:
    width, text = len(columns), None
    misc = columns.index("MISC") if keys else 0
    is_indexed = columns[0] == "ID"
    for number, line in lines:
        cells = line.rstrip("\r\n").split("\t")
        if not line.strip():
            text = None
            yield number, [""] * len(table.columns)
        elif line[0] == "#" and (is_indexed or len(cells) != width):
            if line.lstrip("# ").startswith("newdoc"):
                yield number, [DOCUMENT_START] * len(table.columns)
            elif comment := TEXT_COMMENT.match(line):
                text = comment[1].rstrip()
        elif len(cells) < width or any(map(str.strip, cells[width:])):
            raise DataError(
                f"{table.place(number)}: this line has {len(cells)} columns, and the file has "
                f"{width}. Part them with tabs, and write _ in an empty one."
            )
        elif not (is_indexed and _NO_WORD.fullmatch(cells[0])):
            attributes = dict(_ATTRIBUTE.findall(f"|{cells[misc]}")) if keys else {}
            if text and cells[0] == "1" and table.wants == ENTITIES:
                table.written[number] = text
            more = [attributes.get(key, OUTSIDE) for key in keys] + [text] * table.labelled
            yield number, [*cells[:width], *more]


def _with_entities(table: Table) -> Table:
    def holds_entities(name: str) -> bool:
        tags = [cell for cell in stripped_sample(table, name) if cell not in _UNFILLED]
        return _has_entities(tags) and sum(map(is_tag, tags)) > 0.9 * len(tags)

    found = list(filter(holds_entities, table.besides("FORM", "LEMMA", SENTENCE_TEXT)))
    named = [name for name in table.columns if names.name_parts(name)[-1:] in (["ne"], ["ner"])]
    column = table.find(names.TAG, table.options.label_column, named or found)
    if not (column := column or (found[0] if len(found) == 1 else None)):
        if found or named:
            raise table.cannot_tell(names.TAG)
        raise DataError(
            f"{table.name} is CoNLL-U with no entities in it. To learn its parts of speech, use "
            f"the task {TOKEN_TAGS.task}."
        )
    at = table.columns.index(column)

    def filled(_: int, row: list[str]) -> list[str]:
        return [*row[:at], OUTSIDE, *row[at + 1 :]] if row[0] and row[at] in _UNFILLED else row

    table.rewrite(filled)
    return table.prefer(label=column)


register_format(Format("conllu", TextFile, recognises, read, [TOKEN_TAGS, ENTITIES, TEXTS]))
