"""The public functions. Each imports only what its job needs."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import fields
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ner_app.errors import DataError, ModelError, NerAppError, SettingsError

if TYPE_CHECKING:
    from ner_app.analysis.auditing import Audit
    from ner_app.analysis.suggesting import Suggestion
    from ner_app.inference.classifier import Classifier
    from ner_app.inference.tagger import Tagger
    from ner_app.store.model import Model

log = logging.getLogger(__name__)
#: Called just before TensorFlow is needed. The command line puts its process-wide tuning here.
before_tensorflow: list[Callable[[], None]] = []


def load(
    model: str | Path, *, threads: int | None = None, cells: Sequence[type] = ()
) -> Tagger | Classifier:
    """Open a model's folder, or a shipped model by its name, such as `en-sentiment`.

    Args:
        threads: How many cores prediction uses; all of them by default.
        cells: The class of the model's cell, if that is one of your own.
    """
    from ner_app.inference.classifier import Classifier
    from ner_app.inference.runtime import OnnxRuntime
    from ner_app.inference.tagger import Tagger
    from ner_app.settings import CELL_NAMES
    from ner_app.store.folder import find_model, read_model

    if threads is not None and threads < 1:
        raise SettingsError(f"Prediction needs at least 1 thread, not {threads}.")
    stored = read_model(find_model(model))
    kind = Tagger if stored.task == "ner" else Classifier
    build, cell = partial(_network, stored, cells), stored.settings.cell
    if cell in CELL_NAMES:
        return kind(stored, OnnxRuntime(stored, threads), build)
    if cell not in [getattr(given, "__name__", None) for given in cells]:
        raise ModelError(
            f"The model {model} uses a cell of its own, {cell}, and holds only its name: open it "
            f"from Python with ner_app.load(path, cells=[{cell}])."
        )
    network = build()
    from ner_app.networks.runtime import KerasRuntime

    return kind(stored, KerasRuntime(network), build)


def train(
    task: str,
    data: Any,
    *,
    dev: Any = None,
    out: str | Path | None = None,
    from_model: Tagger | Classifier | str | Path | None = None,
    replace_labels: bool = False,
    all_labels_marked: bool = False,
    config: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Tagger | Classifier:
    """Train a model, save it in `out` if that is given, and return it.

    Args:
        task: `ner` or `sentiment`.
        data, dev: Files, folders, datasets, frames or lists of records. With no `dev`, a tenth
            of `data` is set aside.
        from_model: A model to start from. A tagger adds the data's labels to its own.
        replace_labels: Keep only the data's labels.
        all_labels_marked: The data marks the model's labels too, even those that never occur.
        config: A TOML file of settings, which `options` override.
        options: Any setting, such as `cell="gru"` or `cell=MyCell`, and any option for reading,
            such as `text_column="review"`.
    """
    from ner_app.analysis.inspection import inspect
    from ner_app.settings import adapting_settings, make_settings
    from ner_app.training.adapting import Adaptation
    from ner_app.training.run import Run, fingerprint, prepare_afresh

    if data is None:
        raise DataError("There is no training data: give a file, a dataset or a list of records.")
    reading, cells = _take_read_options(options), _take_cell(options)
    adaptation = None
    if from_model is not None:
        old, name = _opened(from_model, cells), _short_name(from_model)
        settings = adapting_settings(task, options, config, old.settings)
        adaptation = Adaptation(task, old, name, replace_labels, all_labels_marked)
    elif replace_labels or all_labels_marked:
        raise SettingsError("--replace-labels and --all-labels-marked need --from MODEL: give it.")
    else:
        settings = make_settings(task, options, config, own_cell=bool(cells))
    with _output_folder(out, resume, overwrite) as folder:
        corpus, dev_corpus = _read_labelled(task, data, dev, reading)
        sources = {"data": fingerprint(corpus), "dev data": fingerprint(dev_corpus)}
        run = Run(task, sources | (adaptation.sources if adaptation else {}), settings, folder)
        if not resume or run.resume(overwrite):
            prepare = adaptation.prepare if adaptation else prepare_afresh
            model, dev_examples = prepare(run, corpus, dev_corpus)
            lexicon = model.lexicon
            seen = inspect(
                task,
                corpus,
                dev_corpus,
                tokenizer=lexicon.tokenizer,
                vector_words=lexicon.vectors.rows if lexicon.vectors else None,
                split_characters=settings.split_characters,
            )
            log.info(seen.summary())
            _start_tensorflow()
            run.save(run.train(model, dev_examples, cells))
        return load(folder, cells=cells)


def distill(
    task: str,
    text: str | Path | Iterable[str],
    *,
    teacher: Any,
    gold: Any = None,
    dev: Any = None,
    out: str | Path | None = None,
    cache: str | Path | None = None,
    augment: str | Sequence[str] = (),
    temperature: float = 1.0,
    teacher_label_map: str | Mapping[str, str] | None = None,
    config: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Tagger | Classifier:
    """Have a teacher label plain text, and train a student on it. Its `scores` compare the two.

    Args:
        text: A file or folder with a text a line, or an iterable of texts.
        teacher: A Hugging Face model's name or folder, one of our models, or a list of those.
        gold: Labelled data to learn from as well.
        cache: Where the teacher's labels are kept; `teacher-cache` beside `out` by default.
        augment: Any of `case`, `names` and `mask`. Each adds an altered copy of the text.
        temperature: Above 1 softens the teacher's probabilities; 0 leaves only its best guess.
        options: As for `train`. Those for reading apply to `gold` and `dev`.
    """
    from ner_app.data.inputs import inputs_from_texts, open_inputs
    from ner_app.data.options import ReadOptions
    from ner_app.distilling.augmenting import checked_kinds
    from ner_app.distilling.faculty import Faculty
    from ner_app.distilling.run import Distillation
    from ner_app.distilling.teachers import open_teacher
    from ner_app.settings import STUDENT_DEFAULTS, make_settings

    reading, cells = _take_read_options(options), _take_cell(options)
    settings = make_settings(task, options, config, bool(cells), STUDENT_DEFAULTS)
    kinds, renames = checked_kinds(augment), ReadOptions(label_map=teacher_label_map).renames()
    if not 0 <= temperature <= 100:
        raise SettingsError(f"The temperature cannot be {temperature}: give 0 to 100.")
    given = teacher if isinstance(teacher, list | tuple) else [teacher]
    if not given:
        raise SettingsError("There is no teacher: give at least one.")
    opened = (
        open_inputs(text) if isinstance(text, str | Path) else nullcontext(inputs_from_texts(text))
    )
    with _output_folder(out, resume, overwrite) as folder:
        store = Path(cache or folder.with_name("teacher-cache")).expanduser()
        if store.resolve().is_relative_to(folder.resolve()):
            raise SettingsError("The cache cannot lie in --out, which gets replaced: give --cache.")
        with opened as rows:
            corpora = _read_labelled(task, gold, dev, reading)
            teachers = [open_teacher(task, one, partial(load, cells=cells)) for one in given]
            faculty = Faculty(task, teachers, renames, corpora[0])
            work = Distillation(faculty, *corpora, settings, float(temperature), store)
            run = work.read(rows, kinds, folder)
        if not resume or run.resume(overwrite):
            work.teach(run, cells, _start_tensorflow)
        return load(folder, cells=cells)


def evaluate(model: Tagger | Classifier | str | Path, data: Any, **options: Any) -> Any:
    """Score a model on labelled data. `options` are those for reading, such as `label_map`."""
    from ner_app.analysis import evaluation
    from ner_app.data.reading import read

    reading, loaded = _only_read_options("evaluate", options), _opened(model)
    return evaluation.evaluate(loaded, read(loaded.task, data, reading))


def audit(
    model: Tagger | Classifier | str | Path,
    data: Any,
    *,
    folds: int | None = None,
    from_model: Tagger | Classifier | str | Path | None = None,
    **options: Any,
) -> Audit:
    """The labels in `data` that the model disputes, the likeliest to be wrong first.

    Args:
        folds: For data that the model was trained on: train this many models like it, and have
            each judge the part that it did not see.
        from_model: A model for those to start from.
        options: Those for reading, such as `label_map`.
    """
    from ner_app.analysis import cross_checking
    from ner_app.data.reading import read

    reading, loaded = _only_read_options("audit", options), _opened(model)
    if folds is None and from_model is not None:
        raise SettingsError("--from is where the folds' models start: give --folds too.")
    corpus = read(loaded.task, data, reading)
    if folds is None:
        return cross_checking.by_model(loaded, corpus)
    start = None if from_model is None else _opened(from_model)
    return cross_checking.by_folds(loaded, corpus, folds, start, train)


def suggest(
    model: Tagger | Classifier | str | Path,
    texts: str | Path | Iterable[str],
    *,
    count: int = 100,
    **options: Any,
) -> list[Suggestion]:
    """The `count` texts that the model is least sure of, without near-duplicates.

    Args:
        texts: A file or folder as `tag --input` reads it, or an iterable of texts.
        options: Those for reading, such as `text_column`.
    """
    from ner_app.analysis import suggesting
    from ner_app.data.inputs import open_inputs

    reading, loaded = _only_read_options("suggest", options), _opened(model)
    if count < 1:
        raise SettingsError(f"--count cannot be {count}: give 1 or more.")
    if not isinstance(texts, str | Path):
        return suggesting.suggest(loaded, texts, count)
    with open_inputs(texts, reading) as rows:
        return suggesting.suggest(loaded, (row.text for row in rows), count)


def export(
    model: Tagger | Classifier | str | Path,
    out: str | Path,
    *,
    format: str = "savedmodel",
    serving_version: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a model that stands alone, check it against the Keras network, and return its path.

    Args:
        format: `savedmodel`, `onnx` or `keras`.
        serving_version: Put a SavedModel in `out/<number>`, as TensorFlow Serving expects.
    """
    from ner_app.exporting import formats

    loaded = _opened(model)
    target = formats.Target.checked(loaded, Path(out), format, serving_version, overwrite)
    _start_tensorflow()
    return formats.export(loaded, target)


def _opened(model: Tagger | Classifier | str | Path, cells: Sequence[type] = ()) -> Any:
    return load(model, cells=cells) if isinstance(model, str | Path) else model


def _short_name(model: Tagger | Classifier | str | Path) -> str:
    return Path(model).resolve().name if isinstance(model, str | Path) else repr(model)


def _only_read_options(function: str, options: dict[str, Any]) -> Any:
    reading = _take_read_options(options)
    if options:
        raise SettingsError(f"`{function}` has no option {next(iter(options))!r}: leave it out.")
    return reading


def _take_read_options(options: dict[str, Any]) -> Any:
    from ner_app.data.options import ReadOptions

    return ReadOptions(
        **{f.name: options.pop(f.name) for f in fields(ReadOptions) if f.name in options}
    )


def _take_cell(options: dict[str, Any]) -> list[type]:
    """Put the name of a user's own cell in place of its class, and give the class."""
    if not isinstance(options.get("cell"), type):
        return []
    _start_tensorflow()
    from ner_app.networks.build import check_cells

    cells = [options["cell"]]
    check_cells(cells)
    options["cell"] = cells[0].__name__
    return cells


def _read_labelled(task: str, data: Any, dev: Any, reading: Any) -> tuple[Any, Any]:
    """The training and dev corpora. Either may be None."""
    from ner_app.data.labels import labels_of, match_labels
    from ner_app.data.reading import read, splits

    data, own_dev = splits(data)
    corpus, dev_corpus = (
        None if source is None else read(task, source, reading)
        for source in (data, own_dev if dev is None else dev)
    )
    if corpus and dev_corpus:
        labels = sorted({label for label, _ in labels_of(corpus.examples)})
        dev_corpus = match_labels(dev_corpus, labels)
    return corpus, dev_corpus


@contextmanager
def _output_folder(out: str | Path | None, resume: bool, overwrite: bool) -> Iterator[Path]:
    """A folder that this run may write, and no other run can."""
    from tempfile import TemporaryDirectory

    from ner_app.system import exclusive
    from ner_app.training.run import check_folder

    with ExitStack() as held:
        folder = Path(out or Path(held.enter_context(TemporaryDirectory()), "model")).expanduser()
        check_folder(folder, resume, overwrite)
        held.enter_context(exclusive(folder))
        yield folder


def _network(model: Model, cells: Sequence[Any]) -> Any:
    _start_tensorflow()
    from ner_app.networks.build import build_network

    return build_network(model, cells)


def _start_tensorflow() -> None:
    if not (find_spec("tensorflow") and find_spec("keras")):
        raise NerAppError("This needs TensorFlow and Keras: run `pip install tensorflow keras`.")
    for prepare in before_tensorflow:
        prepare()
