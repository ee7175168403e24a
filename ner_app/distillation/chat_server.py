"""Asks a server with OpenAI's chat completions route about many texts, and keeps its replies.

The `openai` client repeats a request that failed for a passing reason, and waits as long as the
server's `Retry-After` says. Each reply goes to disk as it arrives, so none is paid for twice.
"""

import json
import os
import threading
from collections.abc import Generator, Sequence
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import BaseModel, Field

from ner_app.errors import SettingsError, TrainingError

if TYPE_CHECKING:
    import openai

#: By default, this many requests are under way at once.
REQUESTS = 4
#: By default, a request is given up after this many seconds.
TIMEOUT = 120.0
_MOST_REQUESTS = 256
_LONGEST_TIMEOUT = 86_400
_RETRIES = 4
# This ends a reply that runs on and on, and still leaves a reasoning model room to think.
_MOST_REPLY_TOKENS = 2048
# The client insists on a key, which a local server ignores.
_NO_KEY = "none"
# A shorter key is a placeholder such as "ollama", which may well be a word of the text too.
_SHORTEST_SECRET = 8
_LONGEST_QUOTE = 200
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
# A server may answer so because of one text, which is too long or which its filter stops.
_STATUSES_FOR_ONE_TEXT = (400, 413, 422)
_REMEDIES: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "Set OPENAI_API_KEY to a key that it accepts.",
    HTTPStatus.FORBIDDEN: "Set OPENAI_API_KEY to a key that may use this model.",
    HTTPStatus.NOT_FOUND: "Check the model's name, and that OPENAI_BASE_URL ends as in /v1.",
    HTTPStatus.TOO_MANY_REQUESTS: "Repeat the command later, or with fewer --teacher-requests.",
}


class Prompt(NamedTuple):
    """All of a request but its text."""

    model: str
    #: The instructions and the examples. The text follows as the last message.
    messages: list[dict[str, str]]
    #: The JSON Schema of the reply's content.
    schema: dict[str, object]


class Reply(NamedTuple):
    """What the model said about one text."""

    content: str
    #: This is "stop" for a whole reply, "length" for one that was cut off, and so on.
    finish_reason: str


class Failure(NamedTuple):
    """Why a request brought no reply. It is not kept, so the next run asks again."""

    cause: str
    #: Whether the server turned this one text down. Otherwise the server itself is in trouble.
    is_rejection: bool = False


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    """The part of a response that we read. The client does not check a response's shape."""

    choices: list[_Choice] = Field(min_length=1)


class Replies:
    """The replies to one prompt, by their texts, in a file that gains a line for each."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._by_text: dict[str, Reply] = {}
        self._lock = threading.Lock()
        if path.exists():
            for line in path.read_bytes().splitlines():
                # A run that was killed may have left half a line.
                with suppress(ValueError):
                    text, content, finish_reason = json.loads(line)
                    self._by_text[text] = Reply(content, finish_reason)

    def get(self, text: str) -> Reply | None:
        return self._by_text.get(text)

    def keep(self, text: str, reply: Reply) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._lock, self.path.open("a", encoding="ascii") as file:
            # The line break comes first, so that a line never joins half of an earlier one.
            file.write("\n" + json.dumps([text, *reply]))
            self._by_text[text] = reply


class ChatServer:
    """The server that `OPENAI_BASE_URL` names. Nothing is sent until `ask` is called."""

    def __init__(self, requests: int | None = None, timeout: float | None = None) -> None:
        self._requests = REQUESTS if requests is None else requests
        self._timeout = TIMEOUT if timeout is None else timeout
        if not 1 <= self._requests <= _MOST_REQUESTS:
            raise SettingsError(
                f"--teacher-requests cannot be {requests}: give 1 to {_MOST_REQUESTS}."
            )
        if not 0 < self._timeout <= _LONGEST_TIMEOUT:
            raise SettingsError(f"--teacher-timeout cannot be {timeout}: give seconds, such as 60.")

        self._url = os.environ.get("OPENAI_BASE_URL", "").strip()
        #: The address as messages show it, without any password or query.
        self.address = _public_address(self._url)
        self._key = os.environ.get("OPENAI_API_KEY", "").strip() or _NO_KEY
        if not (self._key.isascii() and self._key.isprintable()):
            raise SettingsError("OPENAI_API_KEY holds a character that no key has: set it again.")
        # At a temperature of 0, the model gives its likeliest answer.
        self._sampling: dict[str, Any] = {"temperature": 0}

    def ask(
        self, prompt: Prompt, texts: Sequence[str], replies: Replies
    ) -> Generator[Reply | Failure, None, None]:
        """Yield the outcome for each text in order, and send only those that `replies` lacks."""
        # Unlike an executor's threads, this pool's do not make Ctrl-C wait for a slow server.
        with self._client() as client, ThreadPool(self._requests) as pool:
            yield from pool.imap(partial(self._outcome, client, prompt, replies), texts)

    def _client(self) -> "openai.OpenAI":
        import openai

        # The text must reach no host but the one that was announced. So redirects are not
        # followed, and a proxy from the environment is not used for a server on this machine.
        is_local = urlsplit(self._url).hostname in _LOOPBACK_HOSTS
        return openai.OpenAI(
            base_url=self._url,
            api_key=self._key,
            timeout=self._timeout,
            max_retries=_RETRIES,
            http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_local),
        )

    def _outcome(
        self, client: "openai.OpenAI", prompt: Prompt, replies: Replies, text: str
    ) -> Reply | Failure:
        import openai

        if reply := replies.get(text):
            return reply
        try:
            body = self._post(client, prompt, text)
        except openai.APITimeoutError:
            return Failure(f"no reply in the {self._timeout:g} seconds of --teacher-timeout")
        except openai.APIConnectionError as error:
            return Failure(f"no connection: {self._quote(error.__cause__ or error)}")
        except openai.APIStatusError as error:
            return self._failure(error)

        try:
            choice = _Completion.model_validate_json(body).choices[0]
        except ValueError:
            return Failure(f"no chat completion: {self._quote(body.decode(errors='replace'))}")
        content = choice.message.refusal or choice.message.content or ""
        finish_reason = "refusal" if choice.message.refusal else choice.finish_reason or "stop"
        reply = Reply(self._without_key(content), self._without_key(finish_reason))
        replies.keep(text, reply)
        return reply

    def _post(self, client: "openai.OpenAI", prompt: Prompt, text: str) -> bytes:
        """Send one text, and return the body of the response."""
        import openai

        messages: Any = []
        for message in [*prompt.messages, {"role": "user", "content": text}]:
            # A lone surrogate has no UTF-8 form, so it is sent as a question mark.
            content = message["content"].encode(errors="replace").decode()
            messages.append({**message, "content": content})
        sampling = self._sampling
        try:
            response = client.chat.completions.with_raw_response.create(
                model=prompt.model,
                messages=messages,
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "answer", "strict": True, "schema": prompt.schema},
                },
                max_completion_tokens=_MOST_REPLY_TOKENS,
                **sampling,
            )
        except openai.BadRequestError as error:
            if error.param not in sampling:
                raise
            # OpenAI's reasoning models refuse any temperature but their own.
            self._sampling = {}
            return self._post(client, prompt, text)
        return response.content

    def _failure(self, error: "openai.APIStatusError") -> Failure:
        """Describe an error status, or raise an error if every other text would meet it too."""
        status = error.status_code
        details = error.body.get("message") if isinstance(error.body, dict) else None
        cause = f"status {status}: {self._quote(details or error.body or 'no message')}"
        if status in _STATUSES_FOR_ONE_TEXT:
            return Failure(cause, is_rejection=True)
        if status == HTTPStatus.REQUEST_TIMEOUT or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return Failure(cause)
        remedy = _REMEDIES.get(status, "Check OPENAI_BASE_URL, and your account there.")
        # The client's own error is not chained, since it may quote the key.
        raise TrainingError(
            f"{self.address} turned the request down ({cause}). {remedy} The cache keeps the "
            "replies so far."
        ) from None

    def _quote(self, message: object) -> str:
        """Return the start of a server's message, on one line."""
        return " ".join(self._without_key(str(message)).split())[:_LONGEST_QUOTE]

    def _without_key(self, text: str) -> str:
        """Hide the key, which some servers repeat in their answers."""
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text


def _public_address(url: str) -> str:
    """Check the server's URL, and return its scheme, host, port and path."""
    advice = "Set it to your server's address, such as http://localhost:11434/v1 for Ollama."
    if not url:
        raise SettingsError(f"OPENAI_BASE_URL is not set, and there is no default host. {advice}")
    # A bad port, or a bracket that is not closed, raises a ValueError.
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = url.isprintable() and " " not in url
        if is_plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            host_and_port = parts.netloc.rpartition("@")[2]
            return f"{parts.scheme}://{host_and_port}{parts.path.rstrip('/')}"
    raise SettingsError(f"OPENAI_BASE_URL is no http:// or https:// address. {advice}")
