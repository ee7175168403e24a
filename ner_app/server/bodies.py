"""The bodies of requests and replies: their shapes, and how they are read and sent.

The request classes check what clients send. The reply classes only make the OpenAPI description,
since a result writes its own record.
"""

import asyncio
import codecs
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import IO, Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ner_app.redaction import STYLES
from ner_app.server import limits

JSON_TYPE = "application/json"
FILE_TYPE = "application/octet-stream"

_SENT_BLOCK_BYTES = 2**16
_READ_BLOCK_BYTES = 2**18
# A value is accepted only if this many characters follow it in the window, or the file has ended.
# Otherwise a number such as 1e+5, cut off by the window after "1e+", would be read as 1.
_NUMBER_LOOKAHEAD = 3
_NOT_SPACE = re.compile(r"[^ \t\r\n]")

# A name may become a command's argument, which cannot hold a null character.
_Name = Annotated[str, Field(max_length=limits.NAME_CHARACTERS, pattern=r"^[^\x00]*$")]


class Texts(BaseModel):
    """What every request about texts has."""

    model_config = ConfigDict(extra="forbid", strict=True)

    texts: Annotated[list[str], Field(max_length=limits.TEXTS, examples=[["Ada flew to Oslo."]])]
    model: str | None = Field(None, description="A name from /models. Default: the first.")


class TextsToTag(Texts):
    """A request to /tag."""

    sentiment: bool | None = Field(
        None, description="Give each entity its sentiment. Default: as `serve` was started."
    )
    sentiment_model: str | None = Field(
        None, description="A served span classifier to do that, in place of the shipped one."
    )
    spans: list[list[Annotated[list[int], Field(min_length=2, max_length=2)]]] | None = Field(
        None, description="For a span classifier: a list of [start, end] pairs for each text."
    )


class TextsToClassify(Texts):
    """A request to /classify."""

    explain: bool = False


class TextsToRedact(Texts):
    """A request to /redact."""

    types: Annotated[list[_Name], Field(max_length=limits.TEXTS)] | None = Field(
        None, description="The labels to remove. Default: people and all personal details."
    )
    style: _Name = Field("label", description=", ".join(STYLES))
    min_score: float | None = Field(None, gt=0, le=1)


class FileJob(BaseModel):
    """The query of /file. The fields after `format` are the command's options."""

    command: Literal["tag", "classify", "redact"]
    name: _Name = Field(description="The file's name, whose suffix helps to tell its format.")
    model: str | None = None
    format: Literal["csv", "tsv", "xlsx", "jsonl", "html"] | None = None
    text_column: list[_Name] = []
    keep_column: list[_Name] = []
    sheet: _Name | None = None
    encoding: _Name | None = None
    data_format: _Name | None = None
    min_score: float | None = Field(None, ge=0, le=1)
    types: list[_Name] = []
    style: _Name | None = None
    sentiment: bool | None = None
    counts: bool = False
    group: bool = False

    def flags(self) -> list[str]:
        """Return the options that were given, as the command line takes them."""
        options: list[tuple[str, object]] = [
            ("--sheet", self.sheet),
            ("--encoding", self.encoding),
            ("--data-format", self.data_format),
            ("--min-score", self.min_score),
            ("--types", ",".join(self.types)),
            ("--style", self.style),
        ]
        options += [("--text-column", name) for name in self.text_column]
        options += [("--keep-column", name) for name in self.keep_column]
        flags = [f"{flag}={value}" for flag, value in options if value]
        if self.counts:
            flags.append("--counts")
        if self.group:
            flags.append("--group")
        return flags


class Span(BaseModel):
    """A labelled part of a text."""

    start: int = Field(description="In code points, as is `end`, which is exclusive.")
    end: int
    label: str
    text: str


class Entity(Span):
    """A span that a tagger found, with the probability that it is exactly right."""

    score: float
    source: str = Field("model", description="`rule` or `model`, where the tagger has rules.")
    id: str | None = Field(None, description="The id of the rule that found it.")
    model: str | None = Field(None, description="The tagger, where it was chosen by language.")
    sentiment: str | None = Field(None, description="If asked for. It is null in unread text.")
    sentiment_score: float | None = None


class ClassifiedSpan(BaseModel):
    """A span that was given. It has no label if it is blank, or if its text cannot be read."""

    start: int
    end: int
    label: str | None
    text: str
    score: float | None


class Result(BaseModel):
    """What every text's record has."""

    text: str
    warnings: list[str] = []


class Document(Result):
    """A tagged text."""

    entities: list[Entity] = []
    tags: list[Entity] = Field([], description="In place of `entities`, from a `tokens` model.")
    spans: list[ClassifiedSpan] = Field([], description="In their place, from a `spans` model.")


class Redacted(Result):
    """A text without its personal details."""

    entities: list[Span] = Field(description="The placeholders, and their places in the new text.")


class WordEffect(BaseModel):
    """How much a word speaks for the chosen class, or against it if `effect` is negative."""

    start: int
    end: int
    text: str
    effect: float


class Classification(Result):
    """A classified text. One that is empty, or that the model cannot read, has no label."""

    label: str | None
    labels: list[str] = Field([], description="From a multi-label model.")
    score: float | None
    probabilities: dict[str, float]
    explanation: list[WordEffect] = []


class Documents(BaseModel):
    """The reply of /tag."""

    results: list[Document]


class Classifications(BaseModel):
    """The reply of /classify."""

    results: list[Classification]


class Redactions(BaseModel):
    """The reply of /redact."""

    results: list[Redacted]


class Problem(BaseModel):
    """Why a request was refused."""

    detail: str


def _request_body(content_type: str, schema: dict[str, object]) -> dict[str, object]:
    """Describe a body that is streamed, and so has no class, in OpenAPI's terms."""
    return {"requestBody": {"required": True, "content": {content_type: {"schema": schema}}}}


# This is Label Studio's request, whose other fields are ignored.
_TASK = {"type": "object", "required": ["data"], "properties": {"data": {"type": "object"}}}
TASKS_BODY = _request_body(
    JSON_TYPE,
    {
        "type": "object",
        "required": ["tasks", "label_config"],
        "properties": {
            "tasks": {"type": "array", "items": _TASK, "maxItems": limits.TASKS},
            "label_config": {"type": "string"},
        },
    },
)
FILE_BODY = _request_body(FILE_TYPE, {"type": "string", "format": "binary"})

_MEANING_OF_STATUS = {
    400: "The body cannot be read",
    401: "The token is missing or wrong",
    403: "The Host header names another server",
    404: "No such model is loaded",
    408: "The request stalled",
    413: "The body is too large",
    422: "The body has the wrong shape, or too many texts",
    429: "Too many requests are waiting",
}
REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": meaning}
    for status, meaning in _MEANING_OF_STATUS.items()
}


def json_reply(content: object, status: int = 200) -> Response:
    """Return JSON in ASCII, since a text may hold half a surrogate pair, which UTF-8 cannot."""
    return Response(json.dumps(content), status, media_type=JSON_TYPE)


class FileReply(Response):
    """Sends an open file, and then closes `resources`, even if the client has left."""

    def __init__(
        self,
        file: IO[bytes],
        content_type: str,
        resources: ExitStack,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        size = file.seek(0, os.SEEK_END)
        super().__init__(None, 200, {**(headers or {}), "Content-Length": str(size)}, content_type)
        self._file = file
        self._resources = resources

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._resources:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            self._file.seek(0)
            while block := self._file.read(_SENT_BLOCK_BYTES):
                await send({"type": "http.response.body", "body": block, "more_body": True})
                # `send` yields to the event loop only if this client is slow. Yielding here lets
                # other requests run during a fast download too.
                await asyncio.sleep(0)
            await send({"type": "http.response.body"})


class JsonStream:
    """Walks a JSON object too large for memory, holding one of its values or list items at a time.

    The standard library's decoder reads each value from a sliding window. What cannot be read
    raises a ValueError that never quotes the input.

    The usual library for this, ijson, does not keep our limits. Its memory grows with the square
    of the nesting depth, so that 8 kB of brackets take 150 MB. It also refuses a whole request for
    half a surrogate pair, which a browser leaves where it cuts a text in an emoji.
    """

    def __init__(self, file: IO[bytes], longest_value: int) -> None:
        file.seek(0)
        self._file = file
        self._longest_value = longest_value
        self._text_decoder = codecs.getincrementaldecoder("utf-8-sig")("surrogatepass")
        self._json_decoder = json.JSONDecoder()
        self._window = ""
        self._position = 0

    def keys(self) -> Iterator[object]:
        """Yield the outermost object's keys. After each, the caller takes `value` or `items`."""
        for _ in self._members("{", "}"):
            key = self.value()
            self._expect(":")
            yield key
        if self._next_character():
            raise ValueError("something follows its end")

    def items(self) -> Iterator[object]:
        """Yield the items of the list that comes next."""
        for _ in self._members("[", "]"):
            yield self.value()

    def value(self) -> object:
        """Return the value that comes next, widening the window until it holds all of it."""
        self._next_character()
        while True:
            try:
                value, end = self._json_decoder.raw_decode(self._window, self._position)
                is_valid = True
            except (ValueError, RecursionError):
                end = len(self._window)
                is_valid = False
            length = end - self._position
            if length > self._longest_value:
                limit = f"{self._longest_value:,} characters"
                raise ValueError(f"a value in it does not end within {limit}")
            if is_valid and end + _NUMBER_LOOKAHEAD <= len(self._window):
                break
            # Doubling the window keeps the time for a long value linear.
            if not self._read_more(at_least=length):
                break
        if not is_valid:
            raise ValueError("a value in it is malformed, cut off or nested too deeply")
        self._position = end
        return value

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        """Step through an object or a list, pausing for the caller to read each member."""
        self._expect(opening)
        if self._next_character() != closing:
            yield
            while self._next_character() == ",":
                self._position += 1
                yield
        self._expect(closing)

    def _expect(self, character: str) -> None:
        if self._next_character() != character:
            raise ValueError(f"a {character!r} is missing")
        self._position += 1

    def _next_character(self) -> str:
        """Move to the next character that is not a space and return it, or "" at the end."""
        while True:
            match = _NOT_SPACE.search(self._window, self._position)
            if match:
                self._position = match.start()
                return match[0]
            self._position = len(self._window)
            if not self._read_more():
                return ""

    def _read_more(self, at_least: int = 0) -> bool:
        """Add a block to the window and drop what has been passed. Return False at the end."""
        block = self._file.read(max(_READ_BLOCK_BYTES, at_least))
        try:
            text = self._text_decoder.decode(block, final=not block)
        except UnicodeDecodeError:
            raise ValueError("it is not UTF-8") from None
        if not block:
            return False
        self._window = self._window[self._position :] + text
        self._position = 0
        return True
