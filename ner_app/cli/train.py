"""`ner-app train` and `ner-app distill`."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ner_app import api
from ner_app.cli import options


def _setting(description: str, metavar: str = "N") -> Any:
    return typer.Option(help=description, metavar=metavar, show_default=False)


def _run_options(
    *,
    out: Annotated[Path, _setting("The folder for the model.", "DIR")],
    dev: Annotated[
        str | None, _setting("Data to choose the best epoch on; else a tenth.", "DATA")
    ] = None,
    cell: Annotated[
        str | None,
        _setting("rnn, simplified-gru, gru, gru-reset-after or lstm (the default).", "NAME"),
    ] = None,
    layers: Annotated[int | None, _setting("Recurrent layers.")] = None,
    units: Annotated[int | None, _setting("The size of each direction's state.")] = None,
    one_direction: Annotated[
        bool | None, typer.Option("--one-direction", help="Read forward only.")
    ] = None,
    activation: Annotated[str | None, _setting("For rnn: tanh, relu or sigmoid.", "NAME")] = None,
    dense_layers: Annotated[int | None, _setting("Dense layers above the recurrent ones.")] = None,
    head: Annotated[str | None, _setting("For ner: crf or softmax.", "NAME")] = None,
    pooling: Annotated[
        str | None, _setting("For sentiment: last, max, mean or attention.", "NAME")
    ] = None,
    word_pairs: Annotated[
        bool | None,
        typer.Option(
            "--word-pairs/--no-word-pairs",
            help="For sentiment: add a linear model of words and pairs, where dev gains by it.",
            show_default=False,
        ),
    ] = None,
    vectors: Annotated[
        str | None, _setting("A vectors file, a Hugging Face model, en or none.", "SOURCE")
    ] = None,
    split_characters: Annotated[
        str | None, _setting("Also cut words at these.", "CHARACTERS")
    ] = None,
    epochs: Annotated[
        int | None, _setting("Passes over the data; else chosen from its size.")
    ] = None,
    batch_size: Annotated[int | None, _setting("Sentences or texts a step.")] = None,
    learning_rate: Annotated[float | None, _setting("The peak learning rate.", "X")] = None,
    clip_norm: Annotated[float | None, _setting("The gradient's greatest norm.", "X")] = None,
    dropout: Annotated[float | None, _setting("The share of inputs dropped.", "X")] = None,
    precision: Annotated[str | None, _setting("float32 or bfloat16.", "NAME")] = None,
    seed: Annotated[int | None, _setting("The same seed gives the same model.")] = None,
    worker_timeout: Annotated[
        float | None, _setting("Under TF_CONFIG: how long to wait for the others.", "SECONDS")
    ] = None,
    config: Annotated[
        Path | None, _setting("Any settings. Flags override them.", "FILE.toml")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier model.")
    ] = False,
) -> None:
    """The flags of both commands. Each has the name of the argument or setting that it fills."""


@options.with_flags(_run_options, options.reading_labelled)
def train(
    task: Annotated[str, typer.Argument(metavar="TASK", help="ner, sentiment, lm or seq2seq.")],
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="The training data.")],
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
    level: Annotated[
        str | None, _setting("For lm, and seq2seq's sources: word or char.", "NAME")
    ] = None,
    target_level: Annotated[
        str | None, _setting("For seq2seq's targets: word or char.", "NAME")
    ] = None,
    attention: Annotated[
        bool | None,
        typer.Option("--attention/--no-attention", help="For seq2seq.", show_default=False),
    ] = None,
    bptt_steps: Annotated[int | None, _setting("For lm: how far gradients go back.")] = None,
    **chosen: Any,
) -> None:
    """Train a tagger, a classifier, a language model or an encoder-decoder."""
    api.train(
        task,
        data[0] if len(data) == 1 else data,
        from_model=from_model,
        replace_labels=replace_labels,
        all_labels_marked=all_labels_marked,
        level=level,
        target_level=target_level,
        attention=attention,
        bptt_steps=bptt_steps,
        **chosen,
    )


@options.with_flags(_run_options, options.reading_labelled)
def distill(
    task: Annotated[str, typer.Argument(metavar="TASK", help="ner or sentiment.")],
    text: Annotated[str, typer.Argument(metavar="TEXTFILE", help="Plain text, a text a line.")],
    teacher: Annotated[
        list[str], _setting("A Hugging Face model or one of ours. Repeat to average.", "NAME")
    ],
    gold: Annotated[str | None, _setting("Labelled data to learn from as well.", "DATA")] = None,
    augment: Annotated[
        str, _setting("Add altered copies of the text: any of case,names,mask.", "KINDS")
    ] = "",
    temperature: Annotated[
        float, _setting("Softens the teacher's probabilities; 0 is its best guess. Default 1.", "X")
    ] = 1.0,
    teacher_label_map: Annotated[
        str | None, _setting("Rename or merge the teacher's labels.", "OLD=NEW,...")
    ] = None,
    cache: Annotated[
        Path | None, _setting("For the teacher's labels; else teacher-cache beside --out.", "DIR")
    ] = None,
    **chosen: Any,
) -> None:
    """Train a student on text that a larger model labels."""
    from ner_app.distilling.comparison import Comparison

    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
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
        cache=cache,
        **chosen,
    )
    if student:
        print(Comparison(student.scores))
