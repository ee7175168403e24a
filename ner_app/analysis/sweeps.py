"""Grid search: trains every combination of some settings, on each of several seeds or folds.

Every run keeps its own folder, so a sweep that is resumed repeats no finished run.
"""

import logging
import math
import re
import timeit
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

from ner_app.analysis.sweep_results import SUMMARY_FILES, Sweep, Trial, title_of
from ner_app.errors import NerAppWarning, SettingsError, TrainingError
from ner_app.formats.corpus import Corpus, Example
from ner_app.runtime.predictor import Predictor, runnable
from ner_app.store.folder import read_model
from ner_app.store.model import digest
from ner_app.system import exclusive, expand_path, scratch_folder
from ner_app.tasks import TASKS
from ner_app.tasks.config import chosen_task, make_settings
from ner_app.training.data_sources import fold_splits

log = logging.getLogger(__name__)

#: The values to try for each setting, or strings as the flag has them: "cell=gru,lstm".
Vary = Mapping[str, Iterable[object]] | str | Sequence[str]
#: Keyword arguments of `train`.
Options = dict[str, Any]
#: Trains one run. In distributed training, it returns None on every worker but the chief.
Train = Callable[..., Predictor | None]

_DEFAULT_SEEDS = 3
# This limits both the combinations and the seeds.
_MOST_RUNS = 1000

_RUNS_FOLDER = "runs"
_BEST_FOLDER = "best"

# Prediction is timed this many times, on about this much of the dev set.
_TIMINGS = 3
_TIMED_CHARACTERS = 200_000

# A setting's folder is named by at most this much of its title, and this much of its hash.
_TITLE_CHARACTERS = 80
_HASH_CHARACTERS = 6


def combinations(task: str, vary: Vary, options: Options) -> list[Options]:
    """Return each distinct combination of the varied settings, in the settings' own types.

    `options` are those that every run gets. Each combination is checked now, so that none fails
    after hours of the others.
    """
    values_by_name = _values_by_name(vary, options)
    count = math.prod(len(values) for values in values_by_name.values())
    if not 0 < count <= _MOST_RUNS:
        raise SettingsError(f"The grid has {count:,} settings: give 1 to {_MOST_RUNS:,}.")

    grid: list[Options] = []
    for values in product(*values_by_name.values()):
        combination = _validate_combination(
            task, dict(zip(values_by_name, values, strict=True)), options
        )
        if combination not in grid:
            grid.append(combination)
    return grid


def _values_by_name(vary: Vary, options: Options) -> dict[str, list[object]]:
    pairs = vary.items() if isinstance(vary, Mapping) else _parse_flags(vary)
    values_by_name: dict[str, list[object]] = {}
    for raw_name, values in pairs:
        # A flag's spelling is accepted too: "--learning-rate" becomes "learning_rate".
        name = raw_name.strip().lstrip("-").replace("-", "_").lower()
        if name == "seed":
            raise SettingsError("Seeds repeat a setting and are never chosen: give --seeds N.")
        if options.get(name) is not None:
            raise SettingsError(f"{name} is both varied and given: leave one of the two out.")
        is_one_value = isinstance(values, str) or not isinstance(values, Iterable)
        values_by_name.setdefault(name, []).extend([values] if is_one_value else values)
    return values_by_name


def _parse_flags(flags: str | Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Split each string such as "cell=gru,lstm" into a name and its values."""
    for flag in [flags] if isinstance(flags, str) else flags:
        name, _, raw_values = flag.partition("=")
        values = [value.strip() for value in raw_values.split(",")]
        if not name.strip() or not all(values):
            raise SettingsError(f"--vary cannot read {flag!r}: write it as --vary cell=gru,lstm.")
        yield name, values


def _validate_combination(task: str, combination: Options, options: Options) -> Options:
    """Refuse a combination that cannot be trained, and give its values their settings' types."""
    # A user's own cell is a class. Settings hold only a cell's name, so it is not checked here.
    varied = {name: value for name, value in combination.items() if not isinstance(value, type)}
    config = options.get("config")
    variant = chosen_task(task, options | varied, config)
    fixed = {
        name: value
        for name, value in options.items()
        if name in variant.settings_class.model_fields and not isinstance(value, type)
    }
    settings = make_settings(variant.name, fixed | varied, config)
    return combination | {name: getattr(settings, name, value) for name, value in varied.items()}


def repeats(
    corpus: Corpus, dev: Corpus | None, seeds: int | None, folds: int | None, first_seed: int
) -> dict[str, Options]:
    """Return the arguments that tell one run of a setting from another, by the run's name."""
    if folds is None:
        count = _DEFAULT_SEEDS if seeds is None else seeds
        if not 1 <= count <= _MOST_RUNS:
            raise SettingsError(f"--seeds cannot be {count}: give 1 to {_MOST_RUNS:,}.")
        return {
            f"seed-{seed}": {"data": corpus, "dev": dev, "seed": seed}
            for seed in range(first_seed, first_seed + count)
        }
    if seeds is not None or dev:
        raise SettingsError(
            "With --folds, each fold is the dev set in turn: drop --seeds and --dev."
        )
    return {
        f"fold-{number}": {"data": training_part, "dev": held_out, "seed": first_seed}
        for number, (training_part, held_out) in enumerate(
            fold_splits(corpus, folds, first_seed), 1
        )
    }


def run_sweep(
    task: str,
    train: Train,
    grid: Sequence[Options],
    runs: Mapping[str, Options],
    out: str | Path | None,
    resume: bool,
    overwrite: bool,
    cells: Sequence[object],
) -> Sweep:
    """Train each combination of `grid` once for each of `runs`, and keep the best model.

    Without `out`, the runs go to a folder that is removed afterwards. `cells` may hold the class
    of a user's own cell, which the best model then needs.
    """
    with ExitStack() as stack:
        folder = expand_path(out or stack.enter_context(scratch_folder()))
        stack.enter_context(exclusive(folder))
        _check_folder(folder, may_hold_runs=resume or overwrite)

        train = partial(train, resume=resume, overwrite=overwrite)
        trials = []
        for number, combination in enumerate(grid, 1):
            progress = f"Setting {number} of {len(grid)}"
            trials.append(_run_trial(train, combination, runs, folder / _RUNS_FOLDER, progress))

        best = max(range(len(grid)), key=lambda index: trials[index].mean)
        best_model = _best_run(trials[best], [grid[best].get("cell"), *cells])
        best_model.save(folder / _BEST_FOLDER, overwrite=True)
        sweep = Sweep(task, trials, _differ_in_dev(runs), best_model)
        if out:
            sweep.save(folder)
        return sweep


def _check_folder(folder: Path, may_hold_runs: bool) -> None:
    """Refuse a folder in which the sweep would replace something."""
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    other_names = names - {_RUNS_FOLDER, _BEST_FOLDER, *SUMMARY_FILES}
    if folder.is_file() or any(not name.startswith(".") for name in other_names):
        raise TrainingError(
            f"{folder} holds something other than a sweep: give --out a new folder."
        )
    # The pattern matches the files of earlier runs, which are at runs/SETTING/RUN/FILE.
    if not may_hold_runs and any((folder / _RUNS_FOLDER).glob("*/*/*")):
        raise TrainingError(
            f"{folder} already holds a sweep: add --resume to go on, or --overwrite to start again."
        )


def _run_trial(
    train: Train, combination: Options, runs: Mapping[str, Options], folder: Path, progress: str
) -> Trial:
    """Train one combination once for each of `runs`. The last of its models is timed."""
    # A user's own cell is a class, which is shown and stored by its name.
    settings = {name: getattr(value, "__name__", value) for name, value in combination.items()}
    scores = []
    network_scores = []
    run_folders = []
    for run_name, arguments in runs.items():
        log.info(f"{progress} ({title_of(settings)}), {run_name.replace('-', ' ')}")
        run_folder = folder / _folder_name(settings) / run_name
        model = train(**(arguments | combination), out=run_folder)
        if model is None:
            raise SettingsError("A sweep runs on one machine: unset TF_CONFIG.")
        scores.append(model.scores["dev_score"])
        network_scores.append(model.scores.get("network_dev_score", scores[-1]))
        run_folders.append(run_folder)

    assert model is not None
    timed_corpus = arguments["dev"] or arguments["data"]
    return Trial(
        settings=settings,
        scores=scores,
        network_scores=network_scores,
        words_per_second=_words_per_second(model, timed_corpus.examples),
        weights=sum(weight.size for weight in model.model.weights.values()),
        folders=run_folders,
    )


def _folder_name(settings: Options) -> str:
    """Name a setting's folder by its title and a hash, as in `cell-gru-layers-2-1a2b3c`.

    The hash keeps apart settings whose titles differ only in punctuation or in letter case.
    """
    readable = re.sub(r"[^\w.]+", "-", title_of(settings))[:_TITLE_CHARACTERS]
    settings_hash = digest([ascii(sorted(settings.items())).encode()])
    return f"{readable}-{settings_hash[:_HASH_CHARACTERS]}"


def _words_per_second(model: Predictor, examples: Sequence[Example]) -> float:
    texts = []
    characters = 0
    for example in examples:
        texts.append(example.text)
        characters += len(example.text)
        if characters >= _TIMED_CHARACTERS:
            break
    inputs = [model.as_input(text) for text in texts]
    with warnings.catch_warnings(action="ignore", category=NerAppWarning):
        seconds = timeit.repeat(lambda: list(model.pipe(inputs)), repeat=_TIMINGS, number=1)
    return sum(len(model.words_of(text)) for text in texts) / median(seconds)


def _best_run(trial: Trial, cells: Sequence[object]) -> Predictor:
    """Open the model of the trial's best run. Of `cells`, only classes are passed on."""
    _, folder = max(zip(trial.scores, trial.folders, strict=True))
    cell_classes = tuple(cell for cell in cells if isinstance(cell, type))
    return runnable(read_model(folder, TASKS), cell_classes)


def _differ_in_dev(runs: Mapping[str, Options]) -> bool:
    """Say whether the runs have different dev sets: folds, or a split that each seed makes."""
    dev_sets = [arguments["dev"] for arguments in runs.values()]
    return any(dev is None or dev is not dev_sets[0] for dev in dev_sets)
