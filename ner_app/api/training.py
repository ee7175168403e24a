"""The public functions that train a model: `train`, `pretrain`, `distill` and `sweep`."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast, overload

from ner_app.api.arguments import labelling_task, read_rules_for, take_cell, take_read_options
from ner_app.api.loading import load, load_encoder, read
from ner_app.errors import DataError, SettingsError
from ner_app.settings import LabellingSettings
from ner_app.system import check_output, expand_path, is_same_file
from ner_app.tasks import TASKS, get_task

if TYPE_CHECKING:
    from ner_app.analysis.sweep_results import Sweep
    from ner_app.analysis.sweeps import Vary
    from ner_app.api.arguments import ModelOrName, Teachers, Texts
    from ner_app.distillation.types import Types
    from ner_app.encoder.encoder import Encoder
    from ner_app.runtime.predictor import Predictor
    from ner_app.tasks.classification.classifier import Classifier
    from ner_app.tasks.lm.language_model import LanguageModel
    from ner_app.tasks.ner.tagger import Tagger
    from ner_app.tasks.seq2seq.encoder_decoder import EncoderDecoder
    from ner_app.tasks.spans.classifier import SpanClassifier
    from ner_app.tasks.tokens.tagger import TokenTagger
    from ner_app.training.training_set import TrainingSet

log = logging.getLogger(__name__)
#: A student of rules has this file in its folder, with the phrases that the rules lack.
NEW_PHRASES = "new-phrases.csv"


@overload
def train(task: Literal["ner"], data: object, **options: Any) -> Tagger: ...


@overload
def train(task: Literal["tokens"], data: object, **options: Any) -> TokenTagger: ...


@overload
def train(
    task: Literal["sentiment", "classification"], data: object, **options: Any
) -> Classifier: ...


@overload
def train(task: Literal["spans"], data: object, **options: Any) -> SpanClassifier: ...


@overload
def train(task: Literal["lm"], data: object, **options: Any) -> LanguageModel: ...


@overload
def train(task: Literal["seq2seq"], data: object, **options: Any) -> EncoderDecoder: ...


@overload
def train(task: str, data: object, **options: Any) -> Predictor: ...


def train(
    task: str,
    data: object,
    *,
    dev: object = None,
    out: str | Path | None = None,
    from_model: ModelOrName | Encoder | None = None,
    replace_labels: bool = False,
    all_labels_marked: bool = False,
    rules: object = None,
    config: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    callbacks: Sequence[object] = (),
    tensorboard: str | Path | None = None,
    **options: object,
) -> Predictor | None:
    """Train a model, save it in `out` if that is given, and return it.

    Of several workers, only the chief saves and returns it; the others return None.

    Args:
        task: `ner`, `tokens`, `spans`, `sentiment` (or `classification`), `lm` or `seq2seq`.
        data, dev: Files, folders, datasets, frames or lists of records. With no `dev`, a tenth
            of `data` is set aside.
        from_model: A model or an encoder to start from, or `"none"` for random weights. A tagger
            starts from a shipped encoder by default. A tagger that is given adds the data's
            labels to its own, and a model of another task lends only its encoder.
        replace_labels: Keep only the data's labels.
        all_labels_marked: The data marks the model's labels too, even those that never occur.
        rules: As for `load`. They are stored with a tagger, and take no part in its training.
        config: A TOML file of settings, which `options` override.
        callbacks: Keras callbacks. Each epoch logs `loss`, `dev_score`, and
            `val_loss` = 1 − `dev_score`.
        tensorboard: A folder for TensorBoard's logs.
        options: Any setting, such as `cell="gru"` or `cell=MyCell`, and any option for reading,
            such as `text_column="review"`.
    """
    from ner_app.analysis.inspection import inspect_for
    from ner_app.api.starting import Job
    from ner_app.tasks.config import chosen_task
    from ner_app.training.data_sources import fingerprint, read_with_dev
    from ner_app.training.fine_tuning import is_fresh, suggest_start
    from ner_app.training.run import Run

    if data is None:
        raise DataError("There is no training data: give a file, a dataset or a list of records.")
    read_options = take_read_options(options)
    cells = take_cell(options)
    job = Job(out, resume, overwrite, options, config, cells)

    base_model = None
    if from_model is not None and not is_fresh(from_model):
        labelling_task(task, "--from")
        base_model = job.stored_model(from_model)
    # A resumed run or a base model may say which variant of the task is meant.
    inherited_task_name = job.begun.task_name or (base_model.task.name if base_model else "")
    resolved_task = chosen_task(task, options, config, inherited_task_name)
    start = None
    if base_model:
        start = job.named_start(
            resolved_task, base_model, from_model, replace_labels, all_labels_marked
        )
    elif replace_labels or all_labels_marked:
        raise SettingsError("--replace-labels and --all-labels-marked need --from MODEL: give it.")
    job.settings(resolved_task, start)  # This refuses a wrong setting before any data is read.

    stored_rules = base_model.rules if base_model and "rules" in resolved_task.options else None
    if rules is not None:
        stored_rules = read_rules_for(resolved_task.name, rules, stored_rules)
    with job.output(callbacks, tensorboard) as output:
        corpus, dev_corpus = read_with_dev(resolved_task, data, dev, read_options)
        if from_model is None:
            start = job.default_start(resolved_task, [example.text for example in corpus.examples])
        settings = job.settings(resolved_task, start, len(corpus.examples))
        # These fingerprints let a resumed run check that its inputs have not changed.
        sources: dict[str, object] = {
            "data": fingerprint(corpus),
            "dev data": fingerprint(dev_corpus),
        }
        if start:
            sources |= start.sources
        run = Run(resolved_task, sources, settings, output)
        if run.begin():
            training_set: TrainingSet
            if start:
                model, training_set = start.prepare(run, corpus, dev_corpus)
            else:
                model, training_set = run.afresh(corpus, dev_corpus)
            if resolved_task.has_labels:
                log.info(inspect_for(model, corpus, dev_corpus).summary())
            if resolved_task.has_labels and from_model is None and not start:
                suggest_start(model, len(corpus.examples))
            run.save(replace(run.train(model, training_set, cells), rules=stored_rules))
        return load(output.folder, cells=cells) if run.is_chief else None


def pretrain(
    corpora: Iterable[tuple],
    *,
    out: str | Path | None = None,
    config: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **options: object,
) -> Encoder | None:
    """Train one encoder on several corpora at once, for `train` to start from.

    Of several workers, only the chief saves and returns it; the others return None.

    Args:
        corpora: Each is `(task, data)` or `(task, data, repeats)`, and gets a head of its own.
            Every epoch reads it `repeats` times. Where the task is None, the data is an iterable
            of `LabelledSentence`, which name their own heads and may have labels for several.
        options: The settings of the encoder and of training, and any option for reading.
    """
    from ner_app.api.starting import Job
    from ner_app.store.model import BareEncoder
    from ner_app.tasks.config import make_settings
    from ner_app.training.mixture import PRETRAINING_DEFAULTS, Mixture, pretrain_on

    read_options = take_read_options(options)
    cells = take_cell(options)
    job = Job(out, resume, overwrite, options, config, cells)
    # A token tagger has no settings of its own, so its checks serve for an encoder.
    defaults = {**LabellingSettings().model_dump(), **PRETRAINING_DEFAULTS}
    defaults |= job.begun.settings(BareEncoder())
    validated = make_settings("tokens", options, config, bool(cells), defaults)
    for name in ("size", "dense_layers", "patience"):
        if getattr(validated, name) != defaults[name]:
            raise SettingsError(f"The setting {name} does nothing in pretraining: leave it out.")
    settings = LabellingSettings(**validated.model_dump())
    with job.output() as output:
        mixture = Mixture(settings)
        for entry in corpora:
            if not isinstance(entry, tuple | list) or len(entry) not in (2, 3):
                raise SettingsError(
                    f'{entry!r:.60} is no corpus: give a list such as [("ner", "names.conll")].'
                )
            task, data, *repeats = entry
            if task is None:
                mixture.add(data, *repeats)
            else:
                corpus_task = labelling_task(task, "pretrain")
                mixture.add_corpus(
                    corpus_task, read(corpus_task.name, data, read_options), *repeats
                )
        is_chief = pretrain_on(mixture, settings, output, cells)
        return load_encoder(output.folder) if is_chief else None


@overload
def distill(task: Literal["ner"], text: Texts, *, teacher: Teachers, **options: Any) -> Tagger: ...


@overload
def distill(
    task: Literal["tokens"], text: Texts, *, teacher: Teachers, **options: Any
) -> TokenTagger: ...


@overload
def distill(
    task: Literal["sentiment", "classification"],
    text: Texts,
    *,
    teacher: Teachers,
    **options: Any,
) -> Classifier: ...


@overload
def distill(task: str, text: Texts, *, teacher: Teachers, **options: Any) -> Predictor: ...


def distill(
    task: str,
    text: Texts,
    *,
    teacher: Teachers,
    types: Types | None = None,
    gold: object = None,
    dev: object = None,
    out: str | Path | None = None,
    from_model: ModelOrName | Encoder | None = None,
    cache: str | Path | None = None,
    augment: str | Sequence[str] = (),
    temperature: float = 1.0,
    teacher_label_map: str | Mapping[str, str] | None = None,
    fine_tune: bool | None = None,
    teacher_requests: int | None = None,
    teacher_timeout: float | None = None,
    new_phrases: str | Path | None = None,
    config: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    callbacks: Sequence[object] = (),
    tensorboard: str | Path | None = None,
    **options: object,
) -> Predictor | None:
    """Have a teacher label plain text, and train a student on it. Its `scores` compare the two.

    Args:
        text: A file or folder with one text on each line, or an iterable of texts.
        teacher: The name or folder of a Hugging Face model or a spaCy pipeline, one of our
            models, rules as `load` takes them, `openai:MODEL`, an instance of your own subclass
            of `ner_app.distillation.teachers.Teacher`, or a list of those.
        types: The labels to learn, as in `"DRUG=a medicine's name,SYMPTOM"`, or as a list or a
            mapping. A language model is told the descriptions.
        gold: Labelled data to learn from as well. A teacher with no head gets one fitted to it.
        from_model: As for `train`, except that any model lends only its encoder.
        fine_tune: Whether to train such a teacher's encoder on `gold` too, and not just its head.
            By default, that is done only where there is a GPU.
        cache: Where the teacher's labels are kept; `teacher-cache` beside `out` by default.
        augment: Any of `case`, `names` and `mask`. Each adds an augmented copy of the text.
        temperature: Above 1 softens the teacher's probabilities; 0 leaves only its best guess.
        teacher_requests: How many requests a language model gets at once; 4 by default.
        teacher_timeout: The seconds to wait for each of its replies; 120 by default.
        new_phrases: The CSV file for the phrases that the student finds and its rules lack;
            `new-phrases.csv` in `out` by default.
        options: As for `train`. Those for reading apply to `gold` and `dev`.
    """
    from ner_app.api.starting import Job
    from ner_app.distillation.ensemble import TeacherEnsemble
    from ner_app.distillation.run import Distillation
    from ner_app.distillation.teachers import (
        TeacherOptions,
        is_rules,
        open_teachers,
        share_gpu_memory,
        task_of_teachers,
    )
    from ner_app.distillation.transfer import checked_augmentations
    from ner_app.distillation.types import read_types
    from ner_app.formats.contract import ReadOptions
    from ner_app.formats.inputs import inputs_from_texts, open_inputs
    from ner_app.tasks.config import chosen_task
    from ner_app.training.data_sources import read_with_dev
    from ner_app.training.fine_tuning import is_fresh
    from ner_app.training.run import Run

    share_gpu_memory()
    read_options = take_read_options(options)
    cells = take_cell(options)
    job = Job(out, resume, overwrite, options, config, cells, is_student=True)
    is_list = isinstance(teacher, Sequence) and not isinstance(teacher, str)
    teacher_sources = cast("Sequence[ModelOrName]", teacher if is_list else [teacher])
    if not teacher_sources:
        raise SettingsError("There is no teacher: give at least one.")
    if not 0 <= temperature <= 100:
        raise SettingsError(f"The temperature cannot be {temperature}: give 0 to 100.")
    inherited_task_name = job.begun.task_name or task_of_teachers(teacher_sources, TASKS)
    resolved_task = labelling_task(
        chosen_task(task, options, config, inherited_task_name).name, "distill", "soft_labels"
    )
    rules = [source for source in teacher_sources if is_rules(source)]
    if len(rules) == len(teacher_sources):
        job.student_defaults = resolved_task.soft_labels.rule_student_defaults
    phrases_path = _new_phrases_path(new_phrases, out, rules)
    descriptions = read_types(types)
    start: Any = None
    if from_model is not None and not is_fresh(from_model):
        start = job.named_start(resolved_task, job.stored_model(from_model), from_model)
    settings = job.settings(resolved_task, start)
    augmentations = checked_augmentations(augment)
    renames = ReadOptions(label_map=teacher_label_map).renames()
    inputs = (
        open_inputs(text) if isinstance(text, str | Path) else nullcontext(inputs_from_texts(text))
    )
    with job.output(callbacks, tensorboard) as output:
        cache_folder = expand_path(cache or output.folder.with_name("teacher-cache"))
        if cache_folder.resolve().is_relative_to(output.folder.resolve()):
            raise SettingsError("The cache cannot lie in --out, which gets replaced: give --cache.")
        with inputs as rows:
            gold_corpus, dev_corpus = read_with_dev(resolved_task, gold, dev, read_options)
            teacher_options = TeacherOptions(
                renames,
                gold_corpus,
                dev_corpus,
                settings,
                cache_folder,
                fine_tune,
                descriptions,
                teacher_requests,
                teacher_timeout,
            )
            teachers = open_teachers(resolved_task, teacher_sources, job.predictor, teacher_options)
            ensemble = TeacherEnsemble(
                resolved_task, teachers, renames, gold_corpus, list(descriptions)
            )
            if phrases_path:
                check_output(phrases_path)  # A refusal must not wait for the end of training.
            distillation = Distillation(
                resolved_task,
                ensemble,
                gold_corpus,
                dev_corpus,
                settings,
                float(temperature),
                cache_folder,
            )
            distillation.read(rows, augmentations)
        if from_model is None:
            start = job.default_start(resolved_task, distillation.sample())
            settings = job.settings(resolved_task, start)
        sources = distillation.sources | (start.sources if start else {})
        run = Run(resolved_task, sources, settings, output)
        if run.begin():
            distillation.teach(run, start, cells, bool(job.begun.record), phrases_path)
        return load(output.folder, cells=cells) if run.is_chief else None


def _new_phrases_path(
    given: str | Path | None, out: str | Path | None, rules: Sequence[object]
) -> Path | None:
    """Return where the phrases that a student's rules lack are written, if anywhere."""
    if given and not rules:
        raise SettingsError("--new-phrases needs rules as a teacher: leave it out.")
    if given and Path(given).suffix.lower() != ".csv":
        raise SettingsError("--new-phrases writes CSV: give a name that ends in .csv.")
    if not rules or not (given or out):
        return None
    path = expand_path(given or Path(str(out), NEW_PHRASES))
    for source in rules:
        if isinstance(source, str | Path) and is_same_file(path, expand_path(source)):
            raise SettingsError(
                f"{source} is a teacher, and this run's new phrases would replace it: move it, "
                "or give --new-phrases another file."
            )
    return path


def sweep(
    task: str,
    data: object,
    *,
    vary: Vary = (),
    dev: object = None,
    seeds: int | None = None,
    folds: int | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **options: object,
) -> Sweep:
    """Train every combination of some settings several times, and compare them on dev.

    Args:
        vary: The values to try, such as `{"cell": ["gru", "lstm"], "layers": [1, 2]}`.
        seeds: How many runs each combination gets; 3 by default.
        folds: Cross-validate instead: each of this many parts of `data` is the dev set in turn.
        out: For every run, a table and a plot, and the best model as `out/best`.
        options: As for `train`.
    """
    from ner_app.analysis.sweeps import combinations, repeats, run_sweep
    from ner_app.api.starting import shared_start, sweep_began_afresh
    from ner_app.tasks.config import chosen_task
    from ner_app.training.data_sources import read_with_dev

    train_options: dict[str, Any] = dict(options)
    read_options = take_read_options(train_options)
    grid = combinations(task, vary, train_options)
    task = chosen_task(task, train_options, train_options.get("config")).name
    # A setting is varied if it has several values. `repr` makes unhashable values comparable.
    varied_names = {name for name in grid[0] if len({repr(values[name]) for values in grid}) > 1}
    if "from_model" not in grid[0]:
        if resume and out and train_options.get("from_model") is None and sweep_began_afresh(out):
            train_options["from_model"] = "none"
        train_options["from_model"] = shared_start(
            get_task(task), train_options.get("from_model"), varied_names
        )
    corpus, dev_corpus = read_with_dev(get_task(task), data, dev, read_options)
    runs = repeats(corpus, dev_corpus, seeds, folds, train_options.pop("seed", None) or 0)
    tensorboard_root = train_options.pop("tensorboard", None)
    cells = [train_options.get("cell")]

    def train_one(out: Path, **arguments: Any) -> Predictor:
        log_folder = tensorboard_root and Path(tensorboard_root, out.parent.name, out.name)
        return train(task, out=out, tensorboard=log_folder, **{**train_options, **arguments})

    return run_sweep(task, train_one, grid, runs, out, resume, overwrite, cells)


def best_so_far() -> Predictor:
    """The best model of a run that was just interrupted, as by stopping a notebook's cell."""
    from ner_app.training.run import interrupted_model

    return interrupted_model()
