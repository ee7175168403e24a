"""`ner-app train` and `ner-app distill`."""

import json
import logging
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ner_app import api
from ner_app.cli import options
from ner_app.cli.options import flag
from ner_app.tasks import task_names


def _run_options(
    *,
    out: Annotated[Path, flag("The folder for the model.", "DIR")],
    dev: Annotated[
        str | None, flag("Data to choose the best epoch on; else a tenth.", "DATA")
    ] = None,
    size: Annotated[
        str | None, flag("fast (the default) or accurate: a set of defaults.", "NAME")
    ] = None,
    cell: Annotated[
        str | None,
        flag("rnn, simplified-gru, gru, gru-reset-after or lstm (the default).", "NAME"),
    ] = None,
    layers: Annotated[int | None, flag("Recurrent layers.")] = None,
    units: Annotated[int | None, flag("The size of each direction's state.")] = None,
    one_direction: Annotated[
        bool | None, typer.Option("--one-direction", help="Read forward only.")
    ] = None,
    activation: Annotated[str | None, flag("For rnn: tanh, relu or sigmoid.", "NAME")] = None,
    dense_layers: Annotated[int | None, flag("Dense layers above the recurrent ones.")] = None,
    head: Annotated[str | None, flag("For ner: crf or softmax.", "NAME")] = None,
    nested: options.Nested = None,
    pooling: Annotated[
        str | None, flag("For sentiment: last, max, mean or attention.", "NAME")
    ] = None,
    word_pairs: Annotated[
        bool | None,
        typer.Option(
            "--word-pairs/--no-word-pairs",
            help="For sentiment: add a linear model of words and pairs, where dev gains by it.",
            show_default=False,
        ),
    ] = None,
    multi_label: options.MultiLabel = None,
    class_weights: Annotated[
        str | None,
        flag("For classification: balanced, or by name, as in spam=5,ham=1.", "WEIGHTS"),
    ] = None,
    vectors: Annotated[
        str | None,
        flag("A vectors file, a Hugging Face model, en, multilingual or none.", "SOURCE"),
    ] = None,
    split_characters: Annotated[str | None, flag("Also cut words at these.", "CHARACTERS")] = None,
    epochs: Annotated[int | None, flag("Passes over the data; else chosen from its size.")] = None,
    patience: Annotated[int | None, flag("Stop after N epochs with no better dev score.")] = None,
    tensorboard: Annotated[Path | None, flag("Write TensorBoard's logs here.", "DIR")] = None,
    batch_size: Annotated[int | None, flag("Sentences or texts a step.")] = None,
    learning_rate: Annotated[float | None, flag("The peak learning rate.", "X")] = None,
    clip_norm: Annotated[float | None, flag("The gradient's greatest norm.", "X")] = None,
    dropout: Annotated[float | None, flag("The share of inputs dropped.", "X")] = None,
    precision: Annotated[str | None, flag("float32 or bfloat16.", "NAME")] = None,
    seed: Annotated[int | None, flag("The same seed gives the same model.")] = None,
    worker_timeout: Annotated[
        float | None, flag("Under TF_CONFIG: how long to wait for the others.", "SECONDS")
    ] = None,
    config: Annotated[Path | None, flag("Any settings. Flags override them.", "FILE.toml")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier model.")
    ] = False,
) -> None:
    """The flags of both commands. Each has the name of the argument or setting that it fills."""


def _train_options(
    *,
    from_model: Annotated[
        str | None,
        typer.Option("--from", metavar="MODEL", help="Start from this trained model."),
    ] = None,
    replace_labels: Annotated[
        bool, typer.Option("--replace-labels", help="With --from: learn only the data's labels.")
    ] = False,
    all_labels_marked: Annotated[
        bool,
        typer.Option(
            "--all-labels-marked",
            help="With --from: the data marks the model's labels too, even those it never uses.",
        ),
    ] = False,
    rules: Annotated[
        list[str] | None, flag("For ner: store these rules with the model. Repeatable.", "FILE")
    ] = None,
    level: Annotated[
        str | None, flag("For lm, and seq2seq's sources: word or char.", "NAME")
    ] = None,
    target_level: Annotated[
        str | None, flag("For seq2seq's targets: word or char.", "NAME")
    ] = None,
    attention: Annotated[
        bool | None,
        typer.Option("--attention/--no-attention", help="For seq2seq.", show_default=False),
    ] = None,
    bptt_steps: Annotated[int | None, flag("For lm: how far gradients go back.")] = None,
) -> None:
    """Those that `distill` lacks."""


@options.with_flags(_train_options, _run_options, *options.READING_LABELLED)
def train(
    task: Annotated[str, typer.Argument(metavar="TASK", help=f"One of {task_names()}.")],
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="The training data.")],
    **chosen: Any,
) -> None:
    """Train a tagger, a classifier, a language model or an encoder-decoder."""
    api.train(task, options.one_or_several(data), **chosen)


@options.with_flags(_run_options, *options.READING_LABELLED)
def distill(
    task: Annotated[
        str,
        typer.Argument(metavar="TASK", help=f"One of {task_names(lambda task: task.has_labels)}."),
    ],
    text: Annotated[str, typer.Argument(metavar="TEXTFILE", help="Plain text, a text a line.")],
    teacher: Annotated[
        list[str],
        flag(
            "A Hugging Face model, a spaCy pipeline or one of ours. Repeat to average.",
            "NAME",
        ),
    ],
    gold: Annotated[str | None, flag("Labelled data. A bare encoder needs it.", "DATA")] = None,
    augment: Annotated[
        str, flag("Add altered copies of the text: any of case,names,mask.", "KINDS")
    ] = "",
    temperature: Annotated[
        float, flag("Softens the teacher's probabilities; 0 is its best guess. Default 1.", "X")
    ] = 1.0,
    teacher_label_map: Annotated[
        str | None, flag("Rename or merge the teacher's labels.", "OLD=NEW,...")
    ] = None,
    fine_tune: Annotated[
        bool | None,
        typer.Option(
            "--fine-tune/--no-fine-tune",
            help="Train an encoder on --gold, not just a head on it. Default: only on a GPU.",
            show_default=False,
        ),
    ] = None,
    cache: Annotated[
        Path | None, flag("For the teacher's labels; else teacher-cache beside --out.", "DIR")
    ] = None,
    **chosen: Any,
) -> None:
    """Train a student on text that a larger model labels."""
    from ner_app.distillation.comparison import Comparison

    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # the teacher shares the GPU
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "0" if sys.stderr.isatty() else "1")
    student = api.distill(
        task,
        text,
        teacher=teacher,
        gold=gold,
        augment=augment,
        temperature=temperature,
        teacher_label_map=teacher_label_map,
        fine_tune=fine_tune,
        cache=cache,
        **chosen,
    )
    if student:
        print(Comparison(student.scores))


@options.with_flags(_train_options, _run_options, *options.READING_LABELLED)
def sweep(
    task: Annotated[str, typer.Argument(metavar="TASK", help=f"One of {task_names()}.")],
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="The training data.")],
    vary: Annotated[
        list[str] | None, flag("Values to try, as in cell=gru,lstm. Repeat for a grid.", "NAME=A,B")
    ] = None,
    seeds: Annotated[int | None, flag("Runs of each setting. Default 3.")] = None,
    folds: Annotated[int | None, flag("Cross-validate over this many folds instead.", "K")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON list.")] = False,
    **chosen: Any,
) -> None:
    """Compare settings on your data, and say which differences are within noise."""
    source = options.one_or_several(data)
    found = api.sweep(task, source, vary=vary or (), seeds=seeds, folds=folds, **chosen)
    print(json.dumps(found.to_records()) if as_json else found)
    logging.getLogger(__name__).info(
        f"The best model is {chosen['out'] / 'best'}, and the plot {chosen['out'] / 'sweep.html'}"
    )
