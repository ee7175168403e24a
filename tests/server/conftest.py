import json
import re
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest


@contextmanager
def _serving(*arguments):
    command = [sys.executable, "-m", "ner_app.cli", "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://(\S+)", process.stderr.readline())

            def ask(path, body=None, **headers):
                connection = HTTPConnection(url[1], timeout=120)
                content = json.dumps(body) if isinstance(body, dict) else body
                headers = {"Content-Type": "application/json", **headers}
                connection.request("GET" if body is None else "POST", path, content, headers)
                reply = connection.getresponse()
                return reply.status, json.loads(reply.read())

            yield SimpleNamespace(url=url[0], address=url[1], ask=ask, process=process)
        finally:
            process.kill()


@pytest.fixture(scope="session")
def serving():
    """Starts `ner-app serve` on a free port of this machine."""
    return _serving


@pytest.fixture(scope="session")
def server():
    with _serving() as running:
        yield running
