"""The route /file, which takes a file and gives it back with its results.

The command line does the work in a child process. The result is then exactly what the command
gives, its warnings stay out of the server's log, and a file that takes too long can be stopped.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path, PureWindowsPath
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import Response

from ner_app.redaction.files import RECORD_SUFFIXES, SUFFIXES
from ner_app.server import limits
from ner_app.server.bodies import FILE_BODY, FILE_TYPE, REFUSALS, FileJob, FileReply
from ner_app.server.guard import Slots, require_content_type, while_connected
from ner_app.server.models import ServedModel, choose_model
from ner_app.system import scratch_folder

# A tagged or classified file in one of these formats comes back in it, and any other as CSV.
_TABLE_FORMATS = ("csv", "tsv", "xlsx", "jsonl")
_KEPT_FORMATS = {
    "tag": (*_TABLE_FORMATS, "conll", "conllu"),
    "classify": _TABLE_FORMATS,
}
# This matches a suffix that is safe in a path, such as ".csv".
_PLAIN_SUFFIX = re.compile(r"\.[A-Za-z0-9]{1,9}")
# This captures everything after "error: " at the start of a line of the command's messages.
_ERROR_MESSAGE = re.compile(r"^error: (.*)", re.IGNORECASE | re.MULTILINE | re.DOTALL)
_NOTE_BYTES = 3000  # The messages go in a header, for which a proxy has little room.


def routes(models: Sequence[ServedModel]) -> APIRouter:
    """Return a router with the route /file."""
    router = APIRouter(responses=REFUSALS)
    slots = Slots(limits.FILES, "files")

    @router.post("/file", response_class=Response, openapi_extra=FILE_BODY)
    async def file(job: Annotated[FileJob, Query()], request: Request) -> Response:
        """Give the file with its results. The header `X-Notes` lists the messages, as JSON."""
        require_content_type(request, FILE_TYPE)
        model = choose_model(models, job.command, job.model)
        with ExitStack() as resources:
            resources.enter_context(slots.take())
            folder = resources.enter_context(scratch_folder())
            result, headers = await _process(job, model, request, folder)
            opened = resources.enter_context(result.open("rb"))
            # The reply takes over the slot and the folder, until it has been sent.
            return FileReply(opened, FILE_TYPE, resources.pop_all(), headers)

    return router


async def _process(
    job: FileJob, model: ServedModel, request: Request, folder: Path
) -> tuple[Path, dict[str, str]]:
    """Save the upload in `folder`, run the command, and return its output and reply headers."""
    # Of the client's name for the file, only a plain suffix reaches the disk. A Windows path is
    # used because it treats both / and \ as separators.
    client_name = PureWindowsPath(job.name)
    suffix = client_name.suffix[1:].lower() if _PLAIN_SUFFIX.fullmatch(client_name.suffix) else ""
    if job.command != "tag" and (job.sentiment or job.counts or job.group):
        raise HTTPException(422, "`sentiment`, `counts` and `group` are for the command tag.")
    output_format = job.format or ("csv" if job.counts else _output_format(job.command, suffix))
    # If `redact` does not know the suffix, the upload is saved as .txt, and its format is detected
    # from its content.
    detects_format_from_content = (
        job.command == "redact" and output_format == "txt" and suffix != "pdf"
    )
    upload = folder / f"input.{suffix if suffix and not detects_format_from_content else 'txt'}"
    result = folder / f"out.{output_format}"
    stem = client_name.stem
    if job.command == "redact":
        stem = await asyncio.to_thread(model.redacted_file_name, stem)
    result_name = f"{stem}-{job.command}.{output_format}"

    with upload.open("wb") as file:
        async for block in request.stream():
            file.write(block)
    arguments = [job.command, *model.flags_for(job.command), *job.flags()]
    arguments += [f"--input={upload}", f"--output={result}"]
    if job.command == "tag":
        arguments += model.tag_flags
    if job.command == "tag" and model.judges(job.sentiment):
        arguments.append("--sentiment")
    status, messages = await while_connected(request, run_command(arguments, folder))

    messages = messages.replace(str(upload), client_name.name).replace(str(result), result_name)
    if status != 0:
        error = _ERROR_MESSAGE.search(messages)
        raise HTTPException(422, error[1].strip() if error else "The file cannot be read.")
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(result_name, safe='')}",
        "X-Notes": json.dumps(messages.splitlines()),
    }
    return result, headers


def _output_format(command: str, suffix: str) -> str:
    """Return the suffix of a result. A redacted document comes back as the same kind."""
    if command != "redact":
        return suffix if suffix in _KEPT_FORMATS[command] else "csv"
    if f".{suffix}" in RECORD_SUFFIXES:
        return "csv"
    return suffix if f".{suffix}" in SUFFIXES - {".pdf"} or suffix == "gz" else "txt"


async def run_command(arguments: list[str], folder: Path) -> tuple[int, str]:
    """Run `ner-app`, and return its exit status and the end of its messages.

    Its temporary files go in `folder`, so that they are removed with it if it has to be killed.
    """
    log = folder / "messages"
    with log.open("wb") as log_file:
        # `-P` keeps the working folder off the import path, and `-X utf8` turns on UTF-8 mode.
        process = await asyncio.create_subprocess_exec(
            *[sys.executable, "-P", "-X", "utf8", "-m", "ner_app.cli", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log_file,
            env={**os.environ, "TMPDIR": str(folder)},
        )
    try:
        status = await asyncio.wait_for(process.wait(), limits.FILE_SECONDS)
    except TimeoutError:
        cause = f"The file took over {limits.FILE_SECONDS} s, which is the limit"
        raise HTTPException(422, f"{cause}: use `ner-app {arguments[0]} --input`.") from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()

    log_bytes = log.read_bytes()
    messages = log_bytes[-_NOTE_BYTES:].decode(errors="replace")
    if len(log_bytes) > _NOTE_BYTES:
        messages = f"(Earlier messages are left out.)\n{messages}"
    return status, messages
