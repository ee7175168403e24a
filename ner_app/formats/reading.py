"""Reads labelled data. `read` is the only entry point, and a task hands it a `TaskData`."""

import os
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol

from ner_app.errors import DataError
from ner_app.formats import libraries
from ner_app.formats.columns import join_text_columns
from ner_app.formats.contract import (
    Annotation,
    ReadOptions,
    Request,
    Source,
    choose_format,
    in_plain_fields,
)
from ner_app.formats.corpus import Corpus, E, Example, Notes, listed
from ner_app.formats.labels import tidy_labels
from ner_app.formats.opening import File, Folder, open_binary, open_table
from ner_app.formats.readers.json_records import from_values
from ner_app.formats.table import Cell, Record, Table
from ner_app.system import expand_path
from ner_app.system.hub import is_hub_name

if TYPE_CHECKING:
    from ner_app.text.tokenizer import Tokenizer

_DEV_SPLITS = ("validation", "dev", "valid", "val")


class TaskData(ABC, Generic[E]):
    """How a task's examples are read, written by `convert`, and checked by `inspect`.

    A subclass needs `annotation`, `example` and `examples`. Several tasks may share one.
    """

    annotation: Annotation
    example: type[E]
    has_labels = True  # Whether --labels and --label-map apply.
    labels_are_codes = False  # Codes such as NN and NNS are alike on purpose, and not misspelt.
    # Where an example may have several labels, `inspect` counts them under this noun.
    label_noun = ""

    @abstractmethod
    def examples(self, table: Table) -> list[E]:
        """Make examples of a table's rows."""

    def plain_table(self, table: Table) -> Table:
        """Convert a tool's or a corpus's own records to the fields that `examples` reads."""
        return in_plain_fields(table)

    def write_conll(self, corpus: Corpus[E], path: Path | None, scheme: str, split: str) -> None:
        """Write a column file. `split` has further characters at which raw text is cut."""
        raise DataError(f"CoNLL cannot hold {self.annotation.noun}. Use --to jsonl or --to csv.")

    def label_studio_results(self, example: E) -> list[Record]:
        """Return an example's annotation, with the names of Label Studio's template for it."""
        raise DataError(f"--to label-studio cannot hold {self.annotation.noun}. Use --to jsonl.")

    def dataset_columns(
        self, corpus: Corpus[E], columns: dict[str, list[Cell]], scheme: str
    ) -> dict[str, list[str]]:
        """Adapt `columns` for the datasets library, and return each `ClassLabel` column's names."""
        return {}

    def note_faults(
        self, examples: list[E], tokenizer: "Tokenizer", split: str, notes: Notes
    ) -> str:
        """Add to `notes` the faults in the data that only this task checks for.

        Return a value for --split-characters that would mend some of them, or an empty string.
        """
        return ""


class ReadsData(Protocol):
    """A task, of which reading needs only the `data` class."""

    @property
    def data(self) -> type[TaskData]: ...


def read(task: ReadsData | TaskData, source: object, options: ReadOptions | None = None) -> Corpus:
    """Read examples with a task's data reader, and warn of whatever was left out.

    `source` is a file, a folder, a hub name or a list of those; a `Dataset`, a `DatasetDict` with
    one split or a `DataFrame`; or a list of records or of examples.
    """
    if isinstance(source, Corpus):
        return source
    reader = task if isinstance(task, TaskData) else task.data()
    request = Request(options or ReadOptions(), reader.annotation)
    renames = request.options.renames()
    if not reader.has_labels and (renames or request.options.labels):
        raise DataError("This task's data has no labels: leave out --labels and --label-map.")

    notes = request.notes
    try:
        corpus = _read_source(source, reader, request)
    except DataError:
        notes.warn()  # What was guessed or left out so far may be the cause.
        raise
    if not any(example.text.strip() for example in corpus.examples):
        problem = "holds no labelled examples" if request.labelled else "is empty"
        causes = "".join(f" It has {finding}" for finding in notes.findings())
        raise DataError(f"{corpus.name} {problem}.{causes} Give {reader.annotation.noun}.")
    corpus = tidy_labels(corpus, renames, notes)
    notes.warn()
    return replace(corpus, findings=notes.findings())


def splits(source: Any) -> tuple[object, object]:
    """Return the train and validation splits of a `DatasetDict`, in memory, on disk or on the hub.

    For any other source, return `(source, None)`.
    """
    if libraries.names_a_dataset(source) and not libraries.names_a_split(source):
        source = libraries.load_dataset(source)
    if libraries.is_dataset_dict(source):
        split_by_name = dict(source)
    elif _is_path(source) and os.path.isfile(expand_path(source) / "dataset_dict.json"):  # noqa: PTH113
        split_by_name = {path.name: path for path in expand_path(source).iterdir() if path.is_dir()}
    else:
        return source, None
    if "train" not in split_by_name:
        return source, None
    dev = next((split_by_name[name] for name in _DEV_SPLITS if name in split_by_name), None)
    return split_by_name["train"], dev


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _read_source(source: Any, reader: TaskData[E], request: Request) -> Corpus[E]:
    """Read any kind of source, by passing it to the function for its type."""
    table = libraries.library_table(source, request)
    if table:
        return _read_table(table, reader)
    if is_hub_name(source):
        files = libraries.download(source)
        if len(files) == 1:
            return _read_path(files[0], reader, request)
        return _read_folder(Folder(Path(os.path.commonpath(files)), request, files), reader)
    if _is_path(source):
        return _read_path(expand_path(source), reader, request)
    if isinstance(source, Iterable) and not isinstance(source, Mapping | bytes):
        items = list(source)
        if items and all(map(_is_path, items)):
            return _read_paths(items, reader, request)
        return _read_records(items, reader, request)
    raise DataError(
        f"Cannot read data from a {type(source).__name__}. "
        "Give a path, a Dataset, a DataFrame or a list of records."
    )


def _read_path(path: Path, reader: TaskData[E], request: Request) -> Corpus[E]:
    if os.path.isdir(path):  # noqa: PTH112  Path.is_dir raises if the name is too long.
        return _read_folder(Folder(path, request), reader)
    with open_binary(path) as stream:
        return _read_table(open_table(File(str(path), stream, request)), reader)


def _read_paths(names: list[Any], reader: TaskData[E], request: Request) -> Corpus[E]:
    paths = [expand_path(name) for name in names]
    folders = {path.parent for path in paths}
    if len(paths) > 1 and len(folders) == 1 and all(map(os.path.isfile, paths)):
        # Files of one folder may belong together, as a text and its labels do.
        folder = Folder(paths[0].parent, request, paths)
        folder_format = choose_format(folder)
        if folder_format:
            return _read_table(folder_format.read(folder), reader)
    return _read_each(names, listed(names, 3), reader, request)


def _read_folder(folder: Folder, reader: TaskData[E]) -> Corpus[E]:
    folder_format = choose_format(folder)
    if folder_format:
        return _read_table(folder_format.read(folder), reader)
    if all(path.suffix == ".py" for path in folder.files):
        raise DataError(f"{folder.name} {libraries.SCRIPT_ADVICE}")
    folder.refuse_splits()
    return _read_each(folder.files, folder.name, reader, folder)


def _read_each(sources: list[Any], name: str, reader: TaskData[E], request: Request) -> Corpus[E]:
    """Read several sources, each in its own format, as one corpus."""
    if len(sources) == 1:
        return _read_source(sources[0], reader, request)
    request = Request(request.options, request.annotation, request.notes, is_only_source=False)
    examples = []
    # `Corpus.understood` says how a file was parsed, as in {"format": "csv", "encoding": "utf-8"}.
    # The files may differ, so each key's values are gathered, to give {"format": "csv; jsonl"}.
    values_by_key: dict[str, list[str]] = defaultdict(list)
    for source in sources:
        corpus = _read_source(source, reader, request)
        examples += corpus.examples
        for key, value in corpus.understood.items():
            values_by_key[key].append(value)
    understood = {"files": str(len(sources))}
    for key, values in values_by_key.items():
        distinct_values = dict.fromkeys(values)  # Unlike a set, this keeps their order.
        understood[key] = "; ".join(distinct_values)
    return Corpus(examples, name, understood)


def _read_records(items: list[Cell], reader: TaskData[E], request: Request) -> Corpus[E]:
    """Read a list from Python, which holds either finished examples or records such as dicts."""
    if all(isinstance(item, Example) for item in items):
        if not all(isinstance(item, reader.example) for item in items):
            raise DataError(f"These examples are not {reader.annotation.noun}. Use their own task.")
        return Corpus(items, "<list>", {"format": "examples"})
    source = Source("<list>", request)
    source.unit = "record"
    records = map(_with_plain_cells, items)
    return _read_table(from_values(source, "records", enumerate(records, 1)), reader)


def _with_plain_cells(record: Cell) -> Cell:
    """Return a record with its NumPy values converted to Python's lists and numbers."""
    if isinstance(record, Mapping):
        return {field: libraries.plain(cell) for field, cell in record.items()}
    return record


def _read_table(table: Table, reader: TaskData[E]) -> Corpus[E]:
    """Have the task make its examples of a table. Every format's rows end up here."""
    if reader.has_labels:
        table = reader.plain_table(table)
    if len(table.options.text_columns) > 1:
        join_text_columns(table)
    examples = reader.examples(table) if table.columns else []
    return Corpus(examples, table.name, {"format": table.format, **table.understood})
