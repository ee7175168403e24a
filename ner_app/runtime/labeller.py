"""What the predictors of labelling tasks share: running the network over windows of tokens."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ner_app.encoder.encoder import Encoder
from ner_app.encoder.lexicon import number_words
from ner_app.errors import DataError, UnreadTextWarning, warn
from ner_app.runtime.predictor import Predictor, Result, TracedText
from ner_app.runtime.sessions import Runtime, Scorer
from ner_app.runtime.texts import checked_text, chunks, sentence_windows
from ner_app.runtime.threads import in_parallel
from ner_app.runtime.word_cache import WordCache
from ner_app.store.folder import model_for
from ner_app.system import shipped_models
from ner_app.text.languages import ReadingCheck, Unread
from ner_app.text.tokenizer import Tokenizer
from ner_app.text.windows import (
    BATCH_TOKENS,
    SENTENCE_MARGIN,
    SENTENCE_WINDOW,
    TEXT_WINDOW,
    Windows,
    batches_by_length,
    cut_windows,
    padded,
)

Answer = TypeVar("Answer")
_MAX_LISTED_SPANS = 5
_EXAMPLE_SENTENCE = (
    "The cat, which Teddy Roosevelt had found in a cold street in London and fed on fish, bread "
    "and warm milk for the whole of a long and happy week, was full."
)


class ReadingNotice(NamedTuple):
    """Says that a text, or a part of it, is in a language or script that a model lacks."""

    what: str  # such as "Czech" or "Cyrillic script"
    is_whole_text: bool  # or so much of it that an answer about the whole would mean little
    remedy: str
    unread: Unread

    def message(self) -> str:
        """Return the warning. It gives offsets and quotes no text, since redaction uses it too."""
        if self.is_whole_text:
            return (
                f"Most of this text is in {self.what}, which this model never learned, so it "
                f"cannot read it. {self.remedy}"
            )
        spans = self.unread.spans
        ranges = ", ".join(f"{span.start} to {span.end}" for span in spans[:_MAX_LISTED_SPANS])
        if len(spans) > _MAX_LISTED_SPANS:
            ranges += f" and {len(spans) - _MAX_LISTED_SPANS:,} more places"
        return (
            f"{max(self.unread.share, 0.01):.0%} of this text is in {self.what}, which this model "
            f"never learned, so it could not read the characters {ranges}. {self.remedy}"
        )


@dataclass(frozen=True)
class WindowScorer:
    """Runs the network over windows of a row of tokens, in batches of similar length.

    Windows bound the memory that a long text needs. Neighbouring windows overlap. Each token takes
    its scores from the one window that has it in its central part, the core. The margins on either
    side of a core only give context to the tokens near its edges.
    """

    numbers: np.ndarray  # Each token's index into the distinct words.
    scorer: Scorer
    windows: Windows
    threads: int
    #: Changes a batch's scores, given its windows' starts and lengths. Rules do that.
    adjust: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray] | None = None

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """Return the network's scores for the windows with these indices."""
        starts = self.windows.start[rows]
        lengths = self.windows.length[rows]
        scores = self.scorer(padded(self.numbers, starts, lengths))
        return self.adjust(scores, starts, lengths) if self.adjust else scores

    def map(
        self, work: Callable[[np.ndarray, np.ndarray], Answer], batch_tokens: int = BATCH_TOKENS
    ) -> list[Answer]:
        """Call `work` with each batch's window indices and scores, on several threads."""
        batches = batches_by_length(self.windows.length, batch_tokens)
        return in_parallel(lambda rows: work(rows, self.scores(rows)), batches, self.threads)

    def by_token(
        self, summarise: Callable[[np.ndarray, np.ndarray], np.ndarray], width: int
    ) -> np.ndarray:
        """Return `[tokens, width]`, taking each token's row from the window whose core it is in.

        `summarise` takes a batch's scores and lengths, and gives `[batch, time, width]`.
        """
        windows = self.windows
        summaries = np.empty((len(self.numbers), width), np.float32)

        def fill(rows: np.ndarray, scores: np.ndarray) -> None:
            # These are `[batch, time]` indices into the whole row of tokens.
            positions = windows.start[rows, None] + np.arange(scores.shape[1])
            in_core = (windows.core_start[rows, None] <= positions) & (
                positions < windows.core_end[rows, None]
            )
            summaries[positions[in_core]] = summarise(scores, windows.length[rows])[in_core]

        self.map(fill)
        return summaries

    def by_text(self, lengths: np.ndarray, width: int) -> np.ndarray:
        """Return `[texts, width]`: the mean of each text's windows' scores, weighted by length."""
        windows = self.windows
        window_scores = np.empty((len(windows.start), width))

        def store(rows: np.ndarray, batch_scores: np.ndarray) -> None:
            window_scores[rows] = batch_scores

        self.map(store)
        # `owner` is the index of each window's text.
        weights = windows.length / lengths[windows.owner]
        scores = np.zeros((len(lengths), width))
        # Unlike `+=`, `np.add.at` accumulates over repeated indices: a text's several windows.
        np.add.at(scores, windows.owner, window_scores * weights[:, None])
        return scores


class Labeller(Predictor):
    """A model that is an encoder and a head, and that chooses among labels."""

    engine: Runtime
    # These are the languages and scripts for which a warning has already been raised.
    _warned_of = frozenset[str]()

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return self.model.labels

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return self.model.lexicon.tokenizer

    @property
    def encoder(self) -> Encoder:
        """The network below the head, which `train` can start any labelling task from."""
        return self.model.encoder

    @cached_property
    def head(self) -> Any:
        """The task's `Head`."""
        return self.model.head

    @property
    def all_labels(self) -> tuple[str, ...]:
        """Its labels, and those that only its rules give."""
        rule_labels = self.model.rules.labels if self.model.rules else ()
        return tuple(dict.fromkeys([*self.labels, *rule_labels]))

    def probabilities(self, texts: Sequence[str] | Sequence[Sequence[str]]) -> list[np.ndarray]:
        """Return the head's probabilities for each text, as an array of `[rows, columns]`.

        The texts are all strings, or all sentences given as lists of their tokens. A classifier
        gives one row, with a column for each class. A tagger gives a row for each token. A token
        tagger has a column for each label, and an entity tagger one for each of `head.tags`. A
        span classifier gives each token the probabilities that it would have as a span by itself.
        """
        if isinstance(texts, str):
            raise DataError("`probabilities` takes a list of texts, not one string.")
        if not len(texts):
            return []
        if isinstance(texts[0], str):
            tokens = self.tokenizer.split([str(text) for text in texts])
            words = tokens.words
            lengths = np.bincount(tokens.text, minlength=len(texts))
            sentences = sentence_windows(tokens)
        else:
            words = list(chain.from_iterable(texts))
            lengths = np.array([len(sentence) for sentence in texts])
            sentences = cut_windows(lengths, SENTENCE_WINDOW, SENTENCE_MARGIN)
        if self.head.level == "text":
            rows = self.head.probabilities(self.text_scores(words, lengths), lengths)
            return list(rows[:, None])
        scorer = self.window_scorer(words, sentences)
        rows = scorer.by_token(self.head.probabilities, self.head.columns)
        return np.split(rows, lengths.cumsum()[:-1])

    def window_scorer(self, words: Sequence[str], windows: Windows) -> WindowScorer:
        """Encode each distinct word once, and return what runs the rest of the network."""
        distinct_words: dict[str, int] = {}
        word_ids = number_words(words, distinct_words)
        # A network cannot run on no words at all.
        values = self._word_cache(list(distinct_words) or ["a"])
        return WindowScorer(word_ids, self.engine.scorer(values), windows, self.threads)

    @cached_property
    def _word_cache(self) -> WordCache:
        # If the function held `self`, that cycle would keep a discarded model in memory.
        encoder, engine = self.encoder, self.engine
        return WordCache(lambda words: engine.word_values(encoder.word_inputs(words)))

    @property
    def threads(self) -> int:
        """The number of batches that the network runs at once."""
        return self.engine.threads

    def text_scores(self, words: Sequence[str], lengths: np.ndarray) -> np.ndarray:
        """Return a text head's scores, `[texts, columns]`, for several texts.

        `words` holds the words of all the texts in turn, and `lengths` how many each text has.
        """
        scorer = self.window_scorer(words, cut_windows(lengths, TEXT_WINDOW))
        return scorer.by_text(lengths, self.head.columns)

    def encode(self, texts: Iterable[str]) -> dict[str, np.ndarray]:
        """Return the inputs of `keras_model`, and of ONNX and `.keras` exports.

        `tokens` has one row for each text, and the other inputs describe the distinct words.
        """
        texts = list(chain.from_iterable(chunks(texts, checked_text)))
        tokens = self.tokenizer.split(texts)
        if not tokens.words:
            raise DataError("There is nothing to encode: give at least one text with a word in it.")
        distinct_words: dict[str, int] = {}
        word_ids = number_words(tokens.words, distinct_words)
        lengths = np.bincount(tokens.text, minlength=len(texts))
        text_starts = lengths.cumsum() - lengths
        rows = padded(word_ids, text_starts, lengths)
        return {"tokens": rows, **self.encoder.word_inputs(list(distinct_words))}

    def try_out(self) -> None:
        # ONNX Runtime checks some shapes only as it runs.
        if self.runtime != "keras":
            scorer = self.engine.scorer(self._word_cache(["a"]))
            one_token_batch = np.zeros((1, 1), np.int32)
            scorer(one_token_batch)

    def words_of(self, text: str) -> list[str]:
        return self.tokenizer.split([text]).words

    def example_text(self) -> str:
        lexicon = self.model.lexicon
        if lexicon.vectors:
            return _EXAMPLE_SENTENCE
        return " ".join(lexicon.common_words(30)) or _EXAMPLE_SENTENCE

    def traced(self, text: str) -> TracedText:
        return TracedText(self.encode([text]), {"stack": self.words_of(text)})

    def _summary(self) -> str:
        return ", ".join(self.labels)

    @cached_property
    def _reading_check(self) -> ReadingCheck:
        return ReadingCheck(self.model.lexicon.scripts, self.model.lexicon.languages)

    def reading_notices(self, texts: Iterable[str]) -> list["ReadingNotice | None"]:
        """Say of each text what the model cannot read in it, or None if it can read it all."""
        notices: list[ReadingNotice | None] = []
        for text in texts:
            unread = self._reading_check(text)
            if unread is None:
                notices.append(None)
                continue
            remedy = _remedy(self.model.task.family, unread.language, self.source)
            notices.append(ReadingNotice(unread.name, unread.is_unreadable, remedy, unread))
        return notices

    def add_warnings(self, results: Iterable[Result]) -> list["ReadingNotice | None"]:
        """Give each result its text's notice, and return the notices.

        The first text in each language or script also raises a warning.
        """
        results = list(results)
        notices = self.reading_notices(result.text for result in results)
        for result, notice in zip(results, notices, strict=True):
            if notice is None:
                continue
            result.warnings.append(notice.message())
            if notice.what not in self._warned_of:
                self._warned_of |= {notice.what}
                warn(result.warnings[-1], UnreadTextWarning)
        return notices


@cache
def _remedy(task: str, language: str | None, source: str) -> str:
    """Say how to get a model for this language. `source` is the folder of the model in use."""
    shipped = model_for(task, language)
    if shipped and source != str((shipped_models() / shipped.name).resolve()):
        return f"The shipped model {shipped.name} can read it: use --model {shipped.name}."
    return (
        f"Train a model on such text with `ner-app train {task} DATA --out DIR`, and use it with "
        "--model DIR."
    )
