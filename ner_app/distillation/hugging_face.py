"""Loading and running a Hugging Face transformer, and a tuned one as a teacher.

This module imports PyTorch, so it is imported only when a teacher needs it.
"""

import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain

import numpy as np
import torch
import transformers
from transformers import PretrainedConfig
from transformers.utils import ModelOutput
from transformers.utils import logging as transformers_logging

from ner_app.distillation.ensemble import UNNAMED_OUTPUT
from ner_app.distillation.passages import Passage
from ner_app.distillation.soft_labels import SoftLabels
from ner_app.distillation.subwords import SubwordReader
from ner_app.distillation.teachers import Teacher, first_line
from ner_app.encoder.vector_sources import SubwordTokenizer
from ner_app.errors import ModelError, NerAppError, warn
from ner_app.formats.corpus import listed
from ner_app.formats.labels import label_key
from ner_app.store.model import digest
from ner_app.system import has_bfloat16
from ner_app.system.hub import hub_errors
from ner_app.task import LabellingTask
from ner_app.training.batches import stack

# A window has at most this many subwords, because attention's cost grows with its square.
_LONGEST_WINDOW = 512
_MULTI_LABEL = "multi_label_classification"
# A network is tried out on this text, with and without padding, as soon as it is loaded.
_TRIAL_TEXT = "Ada wrote a short note in Oslo, and then she wrote a longer one."
_TRIAL_TOLERANCE = 1e-4  # as a share of the largest output; float32's rounding is far below it


class HuggingFaceTeacher(Teacher):
    """A token or text classifier that has been tuned for the task."""

    def __init__(
        self, task: LabellingTask, name: str, config: PretrainedConfig, renames: Mapping[str, str]
    ) -> None:
        self.name = name
        self._soft_labels = task.soft_labels()
        is_multi_label = self._soft_labels.hugging_face_problem == _MULTI_LABEL
        _check_problem_type(name, config.problem_type, is_multi_label)
        outputs = [output for _, output in sorted((config.id2label or {}).items())]
        self._outputs, self.renamed = _named_outputs(self._soft_labels, name, outputs, renames)
        self.labels = self._soft_labels.labels_in(self._outputs)

        self.transformer = Transformer(name, config, self._soft_labels.hugging_face_head)
        self.size = self.transformer.size
        self.fingerprint = self.transformer.fingerprint(self._outputs)
        self.revision = self._revision(task, is_multi_label) + self._soft_labels.subword_revision
        self.transformer.freeze()
        self._reader = self.transformer.reader(self._logits, len(outputs))

    def __call__(self, passages: Sequence[Passage]) -> np.ndarray:
        return self._soft_labels.from_subwords(self._reader, self._outputs, passages)

    def _logits(self, ids: np.ndarray) -> torch.Tensor:
        return self.transformer(ids)["logits"]

    def _revision(self, task: LabellingTask, is_multi_label: bool) -> str:
        """Return a suffix for the cache's name if an older release labelled text wrongly."""
        # Older releases padded every batch, and always with the tokenizer's pad id.
        if self.transformer.pad_ids_differ or not self.transformer.ignores_padding:
            return "-3"
        # Older releases applied a softmax to multi-label outputs. They also encoded words without
        # the leading space by which byte-level tokenizers mark the start of a word.
        subwords = self.transformer.subwords
        marks_word_starts = subwords.encode(["a"]) != subwords.encode_words(["a"])
        if is_multi_label or (marks_word_starts and task.head.level != "text"):
            return "-2"
        return ""


def _check_problem_type(name: str, problem_type: str | None, is_multi_label: bool) -> None:
    """Refuse a model whose logits mean something other than what the task takes them for."""
    if not problem_type:
        return
    if problem_type == "regression":
        raise ModelError(f"The teacher {name} gives numbers, not classes: give another teacher.")
    if problem_type == _MULTI_LABEL and not is_multi_label:
        raise ModelError(f"The teacher {name} gives a text many classes: add --multi-label.")
    if problem_type != _MULTI_LABEL and is_multi_label:
        raise ModelError(f"The teacher {name} gives a text one class: leave out --multi-label.")


def _named_outputs(
    soft_labels: SoftLabels, teacher: str, outputs: Sequence[str], renames: Mapping[str, str]
) -> tuple[list[str], tuple[str, ...]]:
    """Give unnamed outputs their tags from the label map.

    Returns:
        The names of all the outputs, and the old names of those that were changed.
    """
    label_map = {label_key(old): new for old, new in renames.items()}
    new_names = {}
    still_unnamed = []
    for output in filter(UNNAMED_OUTPUT.fullmatch, outputs):
        if label_key(output) in label_map:
            new_names[output] = label_map[label_key(output)]
        else:
            still_unnamed.append(output)
    if still_unnamed:
        _report_unnamed(soft_labels, teacher, still_unnamed)

    # The ensemble renames plain labels later. Tags such as B-PER cannot wait for that, because
    # their prefixes say how the probabilities are to be read.
    is_plain_label = [soft_labels.labels_in([name]) in ((), (name,)) for name in new_names.values()]
    if all(is_plain_label):
        return list(outputs), ()
    return [new_names.get(output, output) for output in outputs], tuple(new_names)


def _report_unnamed(soft_labels: SoftLabels, teacher: str, unnamed: Sequence[str]) -> None:
    """Refuse an entity tagger with unnamed outputs, and warn of any other teacher that has them.

    An unnamed class is still the right class. An unnamed tag would be taken for an entity type,
    though it may mean `O` or a part of another entity.
    """
    names = [soft_labels.no_label, "B-PER", "I-PER"] if soft_labels.no_label else ["NAME"] * 3
    example = ",".join(f"{old}={new}" for old, new in zip(unnamed, names, strict=False))
    message = (
        f"The teacher {teacher} has no names for its outputs {listed(unnamed)}: see its model "
        f"card, and give them as in --teacher-label-map {example}"
    )
    if soft_labels.no_label:
        raise ModelError(message)
    warn(message)


class Transformer:
    """A pretrained network with its tokenizer. It is in float32 on the processor until `freeze`.

    `head` is the end of its class's name, such as `ForTokenClassification`, or "" for no head.
    """

    def __init__(self, name: str, config: PretrainedConfig, head: str = "") -> None:
        with _fetching(name):
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            network, loading_report = getattr(transformers, f"AutoModel{head}").from_pretrained(
                name,
                config=config,
                dtype=torch.float32,
                trust_remote_code=False,
                output_loading_info=True,
            )
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise ModelError(f"The teacher {name} has no tokenizer.json: give one that has.")
        # Missing weights start at random. That is harmless only in a bare encoder's pooler, which
        # is never used.
        missing = set(loading_report["missing_keys"])
        missing_but_needed = [key for key in missing if head or not key.startswith("pooler.")]
        if missing_but_needed:
            raise ModelError(
                f"The teacher {name} lacks the weights {min(missing_but_needed)}: give another."
            )

        self._weights = [weight for key, weight in network.named_parameters() if key not in missing]
        self.size = sum(weight.nbytes for weight in self._weights)
        self._tokenizer = tokenizer
        self.subwords = SubwordTokenizer(tokenizer.backend_tokenizer.to_str())
        self._longest = _longest_window(network, tokenizer.model_max_length)
        self.network = network
        if config.is_encoder_decoder and not head:
            self.network = network.get_encoder()

        self._pad_id = _pad_id(network.config, tokenizer.pad_token_id, len(tokenizer))
        #: Whether the network's own pad id differs from its tokenizer's.
        self.pad_ids_differ = self._pad_id != (tokenizer.pad_token_id or 0)
        if head and getattr(network.config, "pad_token_id", None) is None:
            # GPT-2 refuses a batch without a pad id. Given one that never occurs, it reads each
            # row's last subword, as it does for a text on its own.
            network.config.pad_token_id = -1

        self.device = "cpu"
        with trying_out(name):
            self.ignores_padding = self._ignores_padding()
        self.device = best_device()

    def fingerprint(self, meaning: object) -> str:
        """Hash what its outputs mean, its vocabulary, and its weights as they were loaded."""
        vocabulary = sorted(self._tokenizer.get_vocab().items())
        description = repr((meaning, vocabulary)).encode()
        weights = (weight.detach().numpy().tobytes() for weight in self._weights)
        return digest(chain([description], weights))

    def __call__(self, ids: np.ndarray, **options: bool) -> ModelOutput:
        """Run the network on `[batch, time]` ids, which are padded with -1."""
        tensor = torch.from_numpy(ids).long().to(self.device)
        is_subword = tensor >= 0
        padded = tensor.where(is_subword, self._pad_id)
        with _quiet_logs():
            return self.network(input_ids=padded, attention_mask=is_subword.long(), **options)

    def freeze(self) -> None:
        """Make it ready to predict, on its device and in that device's fastest precision."""
        precision = torch.bfloat16 if runs_bfloat16(self.device) else torch.float32
        self.network.to(self.device, precision).eval()

    def reader(self, outputs: Callable[[np.ndarray], torch.Tensor], width: int) -> SubwordReader:
        """Make a reader of the `outputs` for a batch of ids, whose last axis is `width` long."""

        @torch.inference_mode()
        def run(ids: np.ndarray) -> np.ndarray:
            return outputs(ids).float().cpu().numpy()

        mask_token = self._tokenizer.mask_token
        return SubwordReader(
            self.subwords, run, width, self._longest, mask_token, self.ignores_padding
        )

    @torch.no_grad()
    def _ignores_padding(self) -> bool:
        """Find out whether a row gets the same outputs in a padded batch as it does alone.

        Some networks do not. XLNet classifies by the last column, whatever that holds, and FNet
        and ConvBERT mix every column into its neighbours.
        """
        prefix = self.subwords.prefix
        suffix = self.subwords.suffix
        most_subwords = self._longest - len(prefix) - len(suffix)
        ids = self.subwords.encode([_TRIAL_TEXT])[0][:most_subwords]
        long_row = np.array(prefix + ids + suffix)
        short_row = np.array(prefix + ids[: len(ids) // 2 + 1] + suffix)

        # The first output is the logits, or a bare encoder's last hidden states.
        unpadded_batch_outputs = self(short_row[None])[0]
        padded_batch_outputs = self(stack([short_row, long_row], -1))[0]
        # The short row is the first row of both batches.
        alone = unpadded_batch_outputs[0]
        padded = padded_batch_outputs[0]
        # A tagger has outputs for the padding too, which nothing reads.
        difference = padded[: len(alone)] - alone
        return bool(difference.abs().max() <= _TRIAL_TOLERANCE * alone.abs().max())


def fetch_config(name: str) -> PretrainedConfig:
    with _fetching(name):
        return transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def runs_bfloat16(device: str) -> bool:
    """Say whether the device has instructions for bfloat16. Without them it is slower."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and has_bfloat16()


def _pad_id(config: PretrainedConfig, tokenizers_id: int | None, vocabulary_size: int) -> int:
    """Choose the id that fills a short row.

    The config's id is preferred, since models such as GPT-2 find the end of a text by that id, and
    not by the attention mask.
    """
    configs_id = getattr(config, "pad_token_id", None)
    if isinstance(configs_id, int) and 0 <= configs_id < vocabulary_size:
        return configs_id
    return tokenizers_id or 0


def _longest_window(network: transformers.PreTrainedModel, tokenizers_limit: int | None) -> int:
    """Return the most ids that a row may have."""
    positions = getattr(network.config, "max_position_embeddings", None)
    embeddings = getattr(network.base_model, "embeddings", None)
    table = getattr(embeddings, "position_embeddings", None)
    if isinstance(table, torch.nn.Embedding) and table.padding_idx is not None:
        # RoBERTa numbers its positions from after the one for padding.
        positions = table.num_embeddings - table.padding_idx - 1

    longest = _LONGEST_WINDOW
    for limit in (tokenizers_limit, positions):
        if limit and limit > 0:  # A limit of -1 means that there is none.
            longest = min(longest, int(limit))
    return longest


@contextmanager
def trying_out(name: str) -> Iterator[None]:
    """Turn a failure of the network's own code into an error that names the teacher."""
    try:
        yield
    except NerAppError:
        raise
    except Exception as error:  # Each architecture fails in a way of its own.
        raise ModelError(
            f"The teacher {name} cannot be run on plain text ({first_line(error)}): give another."
        ) from error


@contextmanager
def _fetching(name: str) -> Iterator[None]:
    """Load from the hub or a folder, with no reports from the library, and with our errors."""
    failure = (
        f"The teacher {name} is no ner-app model or installed spaCy pipeline, and could not be "
        "loaded as a Hugging Face model"
    )
    with hub_errors(failure), _quiet_logs(), _bars_only_on_a_terminal():
        yield


@contextmanager
def _quiet_logs() -> Iterator[None]:
    """Hide the libraries' notices, such as the list of unused weights, unless the user wants them.

    This module makes its own checks for the problems that matter.
    The loggers' levels are restored afterwards.
    """
    variables = {"transformers": "TRANSFORMERS_VERBOSITY", "huggingface_hub": "HF_HUB_VERBOSITY"}
    with ExitStack() as restoring:
        for library, variable in variables.items():
            if variable not in os.environ:
                logger = logging.getLogger(library)
                restoring.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.ERROR)
        yield


@contextmanager
def _bars_only_on_a_terminal() -> Iterator[None]:
    """Keep the progress bars of a download out of log files, unless the user set the variable."""
    is_set_by_user = "HF_HUB_DISABLE_PROGRESS_BARS" in os.environ
    if is_set_by_user or sys.stderr.isatty() or not transformers_logging.is_progress_bar_enabled():
        yield
        return
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.enable_progress_bar()
