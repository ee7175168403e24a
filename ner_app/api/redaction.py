"""Removing personal details from texts and documents, and putting them back."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ner_app.api.loading import load
from ner_app.errors import DataError, SettingsError, warn
from ner_app.tasks import expect

if TYPE_CHECKING:
    from ner_app.redaction.files import Summary
    from ner_app.runtime.texts import Types
    from ner_app.tasks.ner.by_language import TaggersByLanguage
    from ner_app.tasks.ner.redacted import Mapping
    from ner_app.tasks.ner.redactor import Redactor
    from ner_app.tasks.ner.tagger import Tagger


def redactor(
    model: Tagger | TaggersByLanguage | str | Path | None = None,
    *,
    types: Types | None = None,
    add_types: Types | None = None,
    keep_types: Types | None = None,
    style: str | None = None,
    key: str | bytes | None = None,
    mapping: str | Path | None = None,
    min_score: float | None = None,
    rules: object = None,
    threads: int | None = None,
    int8: bool = False,
) -> Redactor:
    """Return a `Redactor`, which removes personal details from a text, or from many with `pipe`.

    Args:
        model: The tagger that finds names. By default, the shipped one for each text's language.
        types: The labels to remove, in place of the default ones.
        add_types: Labels to remove as well.
        keep_types: Labels to leave in the text.
        style: `label`, `numbered`, `mask` or `hash`. With a mapping the default is `numbered`.
        key: The secret of the style `hash`; `$NER_APP_HASH_KEY` by default.
        mapping: A file that records what each placeholder stands for. An existing one is extended.
        min_score: A word is redacted if it is at least this likely to be part of a name.
        rules, threads, int8: These are as for `load`.
    """
    from ner_app.tasks.ner.by_language import TaggersByLanguage

    name = "This model"
    taggers: Any = model
    if model is None or isinstance(model, str | Path):
        name = str(model)
        taggers = load(model, threads=threads, int8=int8, rules=rules)
    elif rules is not None or threads or int8:
        raise SettingsError("This model is already open: give rules, threads and int8 to `load`.")
    if not isinstance(taggers, TaggersByLanguage):
        expect(taggers, "redact", lambda task: "rules" in task.options, name)
    return taggers.redactor(
        types,
        style,
        key,
        min_score,
        add_types=add_types,
        keep_types=keep_types,
        mapping=mapping,
    )


# `redact_files` needs this alias, because its parameter `redactor` hides the function.
_default_redactor = redactor


def redact_files(
    source: str | Path,
    output: str | Path,
    redactor: Redactor | None = None,
    *,
    keep_columns: Iterable[str] = (),
    encoding: str | None = None,
) -> Summary:
    """Redact a document as the same kind of document, or a folder as a folder.

    Args:
        redactor: What `ner_app.redactor` returns. By default, it has the default settings.
        keep_columns: Columns and keys whose values stay as they are.

    Returns:
        The count of what was removed. Its `failures` has a message for each file of a folder that
        could not be read, and each of those is also a warning.
    """
    from ner_app.formats.contract import ReadOptions
    from ner_app.formats.corpus import withholding_data
    from ner_app.redaction.files import redacting, rewrite_path
    from ner_app.system import expand_path

    redactor = redactor or _default_redactor()
    source = expand_path(source)
    output = expand_path(output)
    check_mapping_place(redactor.mapping, source, output)
    if isinstance(keep_columns, str):
        keep_columns = [keep_columns]
    options = ReadOptions(encoding=encoding)
    with withholding_data(), redacting(redactor, options, keep_columns) as redaction:
        rewrite_path(redaction, source, output)
    for failure in redaction.summary.failures:
        warn(failure)
    return redaction.summary


def check_mapping_place(mapping: Path | None, *paths: Path | None) -> None:
    """Refuse a mapping that is the input or the output, or lies in a folder that is."""
    for path in paths:
        if mapping and path and mapping.resolve().is_relative_to(path.resolve()):
            raise DataError(
                f"The mapping holds every detail that is removed, so keep it apart from {path}."
            )


def restore(text: str, mapping: str | Path) -> str:
    """Put the details back in place of their placeholders, in any text that has those.

    A placeholder that the mapping does not know stays as it is, and is named in a warning.
    """
    from ner_app.tasks.ner.redacted import Mapping, Redacted

    if not isinstance(text, str | Redacted):
        raise DataError(f"`restore` takes one text, not a {type(text).__name__}.")
    loaded_mapping = Mapping.read(mapping)
    restored = loaded_mapping.restore(str(text)).text
    warn_of_unknown(loaded_mapping)
    return restored


def warn_of_unknown(mapping: Mapping) -> None:
    from ner_app.formats.corpus import listed

    if mapping.unknown:
        warn(f"these placeholders are not in the mapping, and stay: {listed(mapping.unknown)}.")
