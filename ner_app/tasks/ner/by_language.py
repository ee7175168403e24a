"""The shipped taggers as one, in which each sentence goes to the tagger that reads it.

The catalogue says which languages a tagger is for, and its vocabulary which scripts it learned. So
a tagger that is retrained on another script gets that script's texts, with no change here.
"""

from collections import defaultdict
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from ner_app.errors import UnreadTextWarning, warn
from ner_app.rules.rule_set import RuleSet
from ner_app.runtime.labeller import ReadingNotice
from ner_app.store.files import MANIFEST, read_tokenizer, read_vocabulary
from ner_app.store.folder import ShippedModel, catalogue
from ner_app.store.model import digest
from ner_app.system import core_count, note_input, shipped_models
from ner_app.tasks.ner import EntityRecognition
from ner_app.tasks.ner.finder import EntityFinder, open_shipped
from ner_app.tasks.ner.results import Document, Entity
from ner_app.tasks.ner.steps import vote
from ner_app.tasks.ner.tagger import Tagger
from ner_app.text.routing import Router
from ner_app.text.spans import Span, Tokenised
from ner_app.text.tokenizer import Tokenizer, Tokens

if TYPE_CHECKING:
    from ner_app.tasks.spans.classifier import SpanClassifier


class _Job(NamedTuple):
    """A part of a text for one tagger to read, and the document that gets its entities."""

    text: str | Tokenised
    part: Span
    document: Document
    number: int  # the text's index in its batch


class TaggersByLanguage(EntityFinder):
    """Finds the entities in texts of any language. Call it with one text, or its `pipe` with many.

    `ner_app.load()` makes one. Each tagger is loaded when a text first needs it.
    """

    task = EntityRecognition.name

    def __init__(
        self, rules: RuleSet | None = None, threads: int | None = None, int8: bool = False
    ) -> None:
        self.rules = rules
        self.int8 = int8
        self._threads = threads
        # A tagger may be loaded after the output is opened, which must not replace its files.
        note_input(shipped_models())
        self._shipped = _first_tagger_for_each_language()
        self.router = _router(self._shipped)
        self._loaded: dict[str, Tagger] = {}
        self._loading = Lock()
        self._warned_of: set[str] = set()

    def __getitem__(self, name: str) -> Tagger:
        """Return the shipped tagger of this name, with the rules."""
        # A tagger that is ready must not wait while another thread loads a different one.
        if name not in self._loaded:
            with self._loading:
                if name not in self._loaded:
                    tagger = open_shipped(name, self._threads, self.int8, self.rules)
                    self._loaded[name] = cast(Tagger, tagger)
        return self._loaded[name]

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle only the options. The taggers are those that are installed where it is opened."""
        return TaggersByLanguage, (self.rules, self._threads, self.int8)

    def __repr__(self) -> str:
        return f"<TaggersByLanguage: {', '.join(self.router.scripts)}>"

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The labels that any of the taggers gives."""
        return tuple(dict.fromkeys(label for model in self._shipped for label in model.labels))

    @property
    def all_labels(self) -> tuple[str, ...]:
        """Those labels, and the ones that only the rules give."""
        rule_labels = self.rules.labels if self.rules else ()
        return tuple(dict.fromkeys([*self.labels, *rule_labels]))

    @property
    def tokenizer(self) -> Tokenizer:
        """The English tagger's tokenizer."""
        return self.router.tokenizer

    @property
    def threads(self) -> int:
        """The number of batches that a tagger runs at once."""
        return self._threads or core_count()

    @property
    def fingerprint(self) -> str:
        """A hash that changes whenever the answers might. A manifest has its files' checksums."""
        parts = [(shipped_models() / name / MANIFEST).read_bytes() for name in self.router.scripts]
        if self.rules:
            parts.append(self.rules.checksum.encode())
        return digest(parts)

    def _documents(self, texts: list[Any], context: bool | None) -> list[Document]:
        tokens = None if isinstance(texts[0], Tokenised) else self.tokenizer.split(texts)
        documents, all_parts = self._routed(texts, tokens)

        # The parts of mixed texts are tagged apart, since their vote must wait for the other parts.
        jobs: dict[tuple[str, bool], list[_Job]] = defaultdict(list)
        for number, (text, parts) in enumerate(zip(texts, all_parts, strict=True)):
            is_whole = len(parts) == 1
            for part in parts:
                part_text = text if is_whole else text[part.start : part.end]
                jobs[part.label, is_whole].append(_Job(part_text, part, documents[number], number))
        for (name, is_whole), tagger_jobs in jobs.items():
            # The router cut the texts as the English tagger does, which need not cut them again.
            job_tokens = None
            if tokens and is_whole and name == self.router.default:
                job_tokens = tokens.of_texts([job.number for job in tagger_jobs])
            self._run(name, tagger_jobs, context if is_whole else False, job_tokens)

        voting = []
        for index, (document, parts) in enumerate(zip(documents, all_parts, strict=True)):
            if len(parts) > 1:
                document.entities.sort(key=lambda entity: entity.start)
                votes_by_default = all(self[part.label].settings.context for part in parts)
                if context or (context is None and votes_by_default):
                    voting.append(index)
        return vote(voting)(documents)

    def _readable(self, judge: "SpanClassifier", document: Document) -> list[Entity]:
        """Reuse the choice of tagger, which has told English apart sentence by sentence."""
        if list(judge.model.lexicon.languages) != ["en"]:
            return super()._readable(judge, document)
        return [entity for entity in document.entities if entity.model == self.router.default]

    def _routed(
        self, texts: list[Any], tokens: Tokens | None
    ) -> tuple[list[Document], list[list[Span]]]:
        """Return documents that have no entities yet, and each one's parts."""
        if tokens is None:
            documents = [Document(text, [], offsets) for text, offsets in texts]
            all_parts = [[Span(0, len(text), self.router.model_for(text))] for text, _ in texts]
        else:
            documents = [Document(text, []) for text in texts]
            all_parts = self.router.parts(texts, tokens)
        for document in documents:
            document.has_rules = self.rules is not None
            document.is_by_language = True
        return documents, all_parts

    def _run(
        self, name: str, jobs: list[_Job], context: bool | None, tokens: Tokens | None
    ) -> None:
        """Add what one tagger finds in its parts to their documents."""
        tagger = self[name]
        results = tagger.find([job.text for job in jobs], context, tokens)
        for job, result in zip(jobs, results, strict=True):
            for entity in result.entities:
                entity.start += job.part.start
                entity.end += job.part.start
                entity.model = name
            job.document.entities += result.entities
            # The language was chosen already, so only another script can be left unread.
            if not result.text.isascii():
                [notice] = tagger.reading_notices([result.text])
                if notice is not None and notice.what.endswith(" script"):
                    self._warn(job.document, _in_whole_text(notice, job))

    def _warn(self, document: Document, notice: ReadingNotice) -> None:
        """Give a document a notice. The first one for each script also raises a warning."""
        document.warnings.append(notice.message())
        if notice.what not in self._warned_of:
            self._warned_of.add(notice.what)
            warn(notice.message(), UnreadTextWarning)


def _in_whole_text(notice: ReadingNotice, job: _Job) -> ReadingNotice:
    """Restate a notice about a part, with the offsets and the share that it has in its text."""
    start, end, _ = job.part
    share_of_text = (end - start) / len(job.document.text)
    if share_of_text == 1:
        return notice
    spans = [Span(start + s.start, start + s.end, s.label) for s in notice.unread.spans]
    unread = notice.unread._replace(spans=spans, share=notice.unread.share * share_of_text)
    return notice._replace(is_whole_text=False, unread=unread)


def _first_tagger_for_each_language() -> list[ShippedModel]:
    """List the catalogue's taggers, without any whose languages an earlier one has already."""
    taggers = []
    covered: set[str] = set()
    for model in catalogue():
        if model.task == EntityRecognition.name and not covered.issuperset(model.languages):
            taggers.append(model)
            covered.update(model.languages)
    return taggers


def _router(taggers: list[ShippedModel]) -> Router:
    """Make the router for these taggers, without reading their weights or their word tables."""
    english = next(model.name for model in taggers if "en" in model.languages)
    general = max(taggers, key=lambda model: len(model.languages + model.also_reads)).name
    vocabularies = {model.name: read_vocabulary(shipped_models() / model.name) for model in taggers}
    scripts = {name: vocabulary["scripts"] for name, vocabulary in vocabularies.items()}
    tokenizer = read_tokenizer(shipped_models() / english)
    return Router(scripts, english, general, tokenizer, vocabularies[english]["words"])
