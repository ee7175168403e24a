"""The models that a server holds, and the queues in which requests wait for them.

Requests that arrive while a model is busy are answered together, which is known as dynamic
batching. A request that finds the model idle runs at once, without waiting for others. Once
enough are waiting, they run as another batch on another core.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING, cast

from fastapi import HTTPException

from ner_app.display.passages import label_colours
from ner_app.errors import DataError, SettingsError
from ner_app.rules import details
from ner_app.runtime.labeller import Labeller
from ner_app.runtime.predictor import Record, Result
from ner_app.server import limits
from ner_app.server.bodies import TextsToRedact, TextsToTag
from ner_app.tasks import get_task
from ner_app.tasks.ner.by_language import TaggersByLanguage
from ner_app.tasks.ner.findings import Piece
from ner_app.tasks.ner.redactor import Redactor
from ner_app.tasks.spans.classifier import checked_input
from ner_app.text.spans import Offsets

if TYPE_CHECKING:
    from ner_app.tasks.ner.tagger import Tagger

Pipe = Callable[..., Iterator[Result]]
_Input = str | tuple[str, Offsets]  # A span classifier takes a text with its spans.

_MODEL_FOR_COMMAND = {
    "tag": "tagger",
    "classify": "classifier",
    "redact": "tagger of entities",
    "spans": "span classifier",
}
_CACHED_REDACTORS = 64

# A request's cost is counted in characters that the model reads. Each text adds a fixed overhead.
# An explanation runs the model on a text many times, which multiplies the cost.
_FIXED_COST_PER_TEXT = 10
_EXPLAIN_COST_FACTOR = 130
# Each batch has a fixed cost, so a further worker starts only when this many requests wait.
_JOBS_FOR_ANOTHER_WORKER = 12


class ServedModel:
    """A loaded model, with the name that clients call it by, and its queue.

    Args:
        flags: The options with which the command line loads the same model.
        context: Turns a tagger's document vote on or off.
        sentiment: Whether a tagger judges its entities when a request does not say.
        redacts_with: The shipped taggers, if they are to redact in this model's place.
    """

    def __init__(
        self,
        name: str,
        predictor: Labeller | TaggersByLanguage,
        flags: Sequence[str],
        is_batching: bool = True,
        context: bool | None = None,
        sentiment: bool = False,
        redacts_with: TaggersByLanguage | None = None,
    ) -> None:
        self.name = name
        self.predictor = predictor
        self.task = get_task(predictor.task)
        self.flags = flags
        self.labels = predictor.all_labels
        if isinstance(predictor, TaggersByLanguage):
            self.fingerprint = predictor.fingerprint
        else:
            self.fingerprint = predictor.model.fingerprint
        pipe: Pipe = predictor.pipe
        #: The options that only the command `tag` takes.
        self.tag_flags = []
        if context is not None and "context" in self.task.settings_class.model_fields:
            pipe = partial(pipe, context=context)
            self.tag_flags.append("--context" if context else "--no-context")
        self.queue = RequestQueue(pipe, is_batching, predictor.threads)
        # A span classifier cannot do what `tag` does for bare texts, so its job has another name.
        self.commands = ["spans" if self.task.name == "spans" else self.task.command]
        if "rules" in self.task.options:
            self.commands.append("redact")
        #: This is None for a model that has no entities to judge.
        self.sentiment = sentiment if "sentiment" in self.task.options else None
        if self.sentiment:
            cast("Tagger", predictor).judge()  # The first request then need not wait for it.
        self._redacts_with = redacts_with
        self._cached_redactor = lru_cache(_CACHED_REDACTORS)(self._make_redactor)

    def flags_for(self, command: str) -> list[str]:
        """Return the options with which the command line does a job as this model does."""
        if command == "redact" and self._redacts_with:
            return [flag for flag in self.flags if not flag.startswith("--model=")]
        return list(self.flags)

    def judges(self, asked: bool | None) -> bool:
        """Say whether a request gets each entity's sentiment. None stands for the default."""
        if asked and self.sentiment is None:
            raise HTTPException(422, "`sentiment` is for a tagger of entities: leave it out.")
        return bool(self.sentiment if asked is None else asked)

    def description(self) -> dict[str, object]:
        """Return this model's entry in the reply of /models."""
        shown_labels = list(self.labels)
        if "redact" in self.commands:
            shown_labels += details.LABELS
        return {
            "name": self.name,
            "task": self.predictor.task,
            "commands": self.commands,
            "labels": self.labels,
            "colours": label_colours(shown_labels),
            "sentiment": self.sentiment,
        }

    async def classify_spans(self, request: TextsToTag) -> list[Record]:
        """Return the record of each text, with a class for each of the spans that came with it."""
        spans = request.spans or []
        if len(spans) != len(request.texts):
            raise HTTPException(422, "`spans` needs one list of [start, end] pairs for each text.")
        # A bad span is refused here, since in the queue it would fail the requests in its batch.
        try:
            inputs = [
                checked_input(text_and_spans, f"Text {number}")
                for number, text_and_spans in enumerate(zip(request.texts, spans, strict=True))
            ]
        except DataError as error:
            raise HTTPException(422, str(error)) from None
        # A record repeats each span's text, so long spans could make a reply without bound.
        covered = sum(end - start for _, offsets in inputs for start, end in offsets)
        if covered > limits.BODY_BYTES:
            limit = f"{limits.BODY_BYTES:,} characters"
            raise HTTPException(422, f"The spans may cover {limit} in all: send fewer.")
        return await self.queue.records(inputs)

    async def redact(self, request: TextsToRedact) -> list[Record]:
        """Return the record of each text, without its personal details."""
        types = None if request.types is None else tuple(request.types)
        try:
            redactor = await asyncio.to_thread(
                self._cached_redactor, types, request.style, request.min_score
            )
        except SettingsError as error:
            raise HTTPException(422, str(error).replace("--types", "`types`")) from None
        # Placeholders such as [PER_1] are numbered across a whole call of `pipe`, so two requests
        # must not share a batch. The queue batches only jobs whose pipes are equal. A `partial` is
        # equal only to itself, so wrapping the pipe in a new one keeps this job alone.
        return await self.queue.records(request.texts, partial(redactor.pipe))

    def _make_redactor(
        self, types: tuple[str, ...] | None, style: str, min_score: float | None
    ) -> Redactor:
        taggers = self._redacts_with or cast("Tagger", self.predictor)
        return Redactor(taggers, self.predictor.labels, types, style, min_score=min_score)

    def redacted_file_name(self, stem: str) -> str:
        """Return a file's name without the personal details that it may hold."""
        try:
            redactor = self._cached_redactor(None, "label", None)
        except SettingsError:  # This model cannot find people, so the whole name is dropped.
            return "file"
        with redactor.start_run() as run:
            return run.with_labels(Piece(stem, "title"))


def choose_model(models: Sequence[ServedModel], command: str, name: str | None) -> ServedModel:
    """Return the model of that name, or with no name the first that runs the command."""
    noun = _MODEL_FOR_COMMAND[command]
    candidates = [model for model in models if command in model.commands]
    if command == "tag" and _means_span_classifier(models, candidates, name):
        raise HTTPException(422, "A span classifier needs `spans`: give a list for each text.")
    if not candidates:
        raise HTTPException(404, f"This server has no {noun}: give `serve` one.")
    for model in candidates:
        if name is None or name == model.name:
            return model
    names = ", ".join(ascii(model.name) for model in candidates)
    raise HTTPException(404, f"This server has no such {noun}: choose from {names}.")


def _means_span_classifier(
    models: Sequence[ServedModel], taggers: Sequence[ServedModel], name: str | None
) -> bool:
    """Say whether a request to tag names a span classifier, or has no other model to go to."""
    names = [model.name for model in models if "spans" in model.commands]
    return name in names or (name is None and bool(names) and not taggers)


@dataclass(eq=False, slots=True)
class _Job:
    """One request's texts, and the future that will hold their records."""

    texts: Sequence[_Input]
    pipe: Pipe
    options: dict[str, object]
    cost: int
    answer: asyncio.Future


class RequestQueue:
    """One model's waiting requests. It runs on the event loop, and the model in other threads."""

    def __init__(self, pipe: Pipe, is_batching: bool = True, threads: int = 1) -> None:
        self._default_pipe = pipe
        batch_cost = limits.BATCH_CHARACTERS if is_batching else 0
        self._small_requests = _Lane(limits.WAITING_SMALL, batch_cost, threads)
        # The model shares a large request among the cores by itself.
        self._large_requests = _Lane(limits.WAITING_LARGE, batch_cost=0, most_workers=1)

    async def records(
        self,
        texts: Sequence[_Input],
        pipe: Pipe | None = None,
        *,
        is_admitted: bool = False,
        **options: object,
    ) -> list[Record]:
        """Return the record that `pipe`, by default the model's own, gives for each text.

        With `is_admitted`, the texts are queued even if the queue is full. That is for the later
        chunks of a request, so that it is not refused halfway through.
        """
        cost_per_character = _EXPLAIN_COST_FACTOR if options.get("explain") else 1
        lengths = (len(text if isinstance(text, str) else text[0]) for text in texts)
        cost = sum(_FIXED_COST_PER_TEXT + cost_per_character * length for length in lengths)
        job = _Job(texts, pipe or self._default_pipe, options, cost, asyncio.Future())
        is_small = cost <= limits.SMALL_REQUEST_CHARACTERS
        lane = self._small_requests if is_small else self._large_requests
        return await lane.submit(job, is_admitted)


class _Lane:
    """A first-in, first-out queue of jobs, of which each worker runs a batch at a time.

    Jobs are batched while their total cost stays below `batch_cost`, so 0 turns batching off.
    """

    def __init__(self, most_waiting: int, batch_cost: int, most_workers: int) -> None:
        self._most_waiting = most_waiting
        self._batch_cost = batch_cost
        self._waiting: deque[_Job] = deque()
        self._most_workers = most_workers
        self._workers: set[asyncio.Task] = set()
        self._running_batches = 0

    async def submit(self, job: _Job, is_admitted: bool) -> list[Record]:
        """Wait in line, and return the job's records."""
        if len(self._waiting) >= self._most_waiting and not is_admitted:
            cause = f"{self._most_waiting} requests are waiting, which is the limit."
            raise HTTPException(429, f"{cause} Try again soon.", {"Retry-After": "1"})
        self._waiting.append(job)
        self._workers = {worker for worker in self._workers if not worker.done()}
        if len(self._workers) < self._most_workers and self._has_work_for(len(self._workers)):
            self._workers.add(asyncio.create_task(self._work()))
        try:
            return await job.answer
        except asyncio.CancelledError:  # Its client has left.
            with suppress(ValueError):  # The model may have started on it.
                self._waiting.remove(job)
            raise

    def _has_work_for(self, busy_workers: int) -> bool:
        """Say whether enough jobs wait for a new batch, beside so many that are running."""
        return len(self._waiting) >= (_JOBS_FOR_ANOTHER_WORKER if busy_workers else 1)

    async def _work(self) -> None:
        while self._has_work_for(self._running_batches):
            batch = self._next_batch()
            self._running_batches += 1
            try:
                answers = await asyncio.to_thread(_run_batch, batch)
            except Exception as error:
                for job in batch:
                    if not job.answer.cancelled():
                        job.answer.set_exception(error)
            else:
                for job, records in zip(batch, answers, strict=True):
                    if not job.answer.cancelled():
                        job.answer.set_result(records)
            finally:
                self._running_batches -= 1

    def _next_batch(self) -> list[_Job]:
        """Take the first job, and those behind it that fit and ask for the same work."""
        first = self._waiting.popleft()
        batch = [first]
        cost = first.cost
        while self._waiting:
            job = self._waiting[0]
            is_same_work = job.pipe == first.pipe and job.options == first.options
            if not is_same_work or cost + job.cost >= self._batch_cost:
                break
            batch.append(self._waiting.popleft())
            cost += job.cost
        return batch


def _run_batch(batch: list[_Job]) -> list[list[Record]]:
    """Run all the jobs' texts together, and return the records of each job."""
    texts: list[_Input] = []
    for job in batch:
        texts += job.texts
    results = batch[0].pipe(texts, **batch[0].options)
    answers = []
    for job in batch:
        answers.append([next(results).to_record() for _ in job.texts])
    return answers
