"""Chooses a model for each sentence of a text, by its script and by whether it is English.

A sentence that gives little away, such as a heading or a name, follows the rest of its text.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from ner_app.text.english import EnglishCheck
from ner_app.text.languages import ReadingCheck, weighted_script_counts
from ner_app.text.spans import Span
from ner_app.text.tokenizer import Tokenizer, Tokens

_LATIN = "LATIN"
_HAN = "CJK"
#: Japanese mixes Han with two kinds of kana. A model that reads it lists this one.
_JAPANESE = "HIRAGANA"
# Han is Japanese if at least this share of its sentence is kana. Chinese may have a stray の.
_MIN_KANA_SHARE = 0.1
_FULL_STOPS = ("。", "！", "？", "!", "?")


class Router:
    """Cuts texts into parts, each of which is for one model.

    Args:
        scripts: The scripts of each model, by its name. A model's commonest script comes first.
        default: The model for English, and for any text whose language is in doubt.
        general: The model for other languages in Latin script, and for scripts that none lists.
        tokenizer: What finds the sentences.
        english_words: Some thousands of the commonest English words.
    """

    def __init__(
        self,
        scripts: Mapping[str, Sequence[str]],
        default: str,
        general: str,
        tokenizer: Tokenizer,
        english_words: Iterable[str],
    ) -> None:
        self.scripts = scripts
        self.default = default
        self.general = general
        self.tokenizer = tokenizer
        self._english_check = EnglishCheck(english_words)
        self._latin_check = ReadingCheck([_LATIN], [])

    def reader_of(self, script: str) -> str:
        """Return the model whose main script this is, or else one that lists it."""
        if script == _JAPANESE and not any(script in known for known in self.scripts.values()):
            script = _HAN  # A model of Chinese finds some of the names in Japanese.
        specialists = [name for name, scripts in self.scripts.items() if script in scripts[:1]]
        readers = [name for name, scripts in self.scripts.items() if script in scripts]
        return [*specialists, *readers, self.general][0]

    def is_english(self, sentence: str) -> bool:
        """Say whether a sentence in Latin script is English, or may be."""
        return self._english_check(sentence) is not False

    def parts(self, texts: Sequence[str], tokens: Tokens | None = None) -> list[list[Span]]:
        """Return the parts that cover each text, labelled with their models' names.

        A text without a token has no parts. `tokens` are the texts', if they are cut already.
        """
        tokens = tokens or self.tokenizer.split(texts)
        owners = tokens.text[tokens.opens_sentence].tolist()
        starts = tokens.starts[tokens.opens_sentence].tolist()
        sentence_starts: list[list[int]] = [[] for _ in texts]
        for owner, start in zip(owners, starts, strict=True):
            sentence_starts[owner].append(start)
        return list(map(self._parts_of, texts, sentence_starts))

    def model_for(self, sentence: str) -> str:
        """Return the model for a text that must not be cut."""
        return self._models_for([sentence])[0]

    def _parts_of(self, text: str, sentence_starts: list[int]) -> list[Span]:
        if not sentence_starts:
            return []
        offsets = list(pairwise([0, *sentence_starts[1:], len(text)]))
        models = self._models_for([text[start:end] for start, end in offsets])
        parts: list[Span] = []
        for (start, end), model in zip(offsets, models, strict=True):
            if parts and parts[-1].label == model:
                parts[-1] = parts[-1]._replace(end=end)
            else:
                parts.append(Span(start, end, model))
        return parts

    def _models_for(self, sentences: list[str]) -> list[str]:
        """Return the model for each sentence of one text."""
        scripts = [self._script_of(sentence) for sentence in sentences]
        latin = [s for s, script in zip(sentences, scripts, strict=True) if script == _LATIN]
        latin_models = iter(self._models_for_latin(latin))
        has_japanese = _JAPANESE in scripts

        models: list[str | None] = []
        for sentence, script in zip(sentences, scripts, strict=True):
            if script is None:
                models.append(None)
            elif script == _LATIN:
                models.append(next(latin_models))
            elif script == _HAN and has_japanese and not sentence.rstrip().endswith(_FULL_STOPS):
                models.append(self.reader_of(_JAPANESE))  # A Japanese heading may have no kana.
            else:
                models.append(self.reader_of(script))

        # A sentence without letters joins the one before it, or at the start the one after it.
        previous = next(filter(None, models), self.default)
        filled = []
        for model in models:
            previous = model or previous
            filled.append(previous)
        return filled

    def _models_for_latin(self, sentences: list[str]) -> list[str]:
        """Return the model for each of a text's sentences in Latin script."""
        verdicts = [self._english_check(sentence) for sentence in sentences]
        # Doubtful sentences go with the greater part of the text. If all of them are doubtful,
        # together they may still give enough evidence.
        lengths = {True: 0, False: 0, None: 0}
        for sentence, verdict in zip(sentences, verdicts, strict=True):
            lengths[verdict] += len(sentence)
        is_mostly_english = lengths[True] >= lengths[False]
        if len(sentences) > 1 and not (lengths[True] or lengths[False]):
            is_mostly_english = not self._english_check.is_foreign_together(sentences)

        are_english = [is_mostly_english if verdict is None else verdict for verdict in verdicts]
        return [self.default if is_english else self.general for is_english in are_english]

    def _script_of(self, sentence: str) -> str | None:
        """Return the script that decides who reads a sentence, or None if it has no letters."""
        if not any(map(str.isalpha, sentence)):
            return None
        # A few foreign words leave a sentence Latin, but Latin names alone do not make it so.
        unread = self._latin_check(sentence)
        if unread is None or not unread.is_unreadable:
            return _LATIN
        counts = weighted_script_counts("".join(sentence[s.start : s.end] for s in unread.spans))
        if counts["HIRAGANA"] + counts["KATAKANA"] >= _MIN_KANA_SHARE * counts.total():
            return _JAPANESE
        [(script, _)] = counts.most_common(1)
        return script
