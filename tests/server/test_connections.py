"""Clients that stall, leave, or name another host."""

import asyncio
import json
import select
import socket
import time
from contextlib import ExitStack, suppress
from unittest.mock import patch

import pytest
import uvicorn
from uvicorn.server import ServerState

from ner_app.server import limits
from ner_app.server.guard import protocol_with_timeout


@pytest.fixture(scope="module")
def impatient(serving):
    with serving("en-ner", "--client-timeout", "0.5", "--allow-host", "NER.example") as server:
        yield server


def connect(server, sent=b""):
    host, port = server.address.split(":")
    client = socket.create_connection((host, int(port)), timeout=60)
    client.sendall(sent)
    return client


def head(path, length):
    lines = f"POST {path} HTTP/1.1", "Host: localhost", "Content-Type: application/json"
    return "\r\n".join([*lines, f"Content-Length: {length}", "", ""]).encode()


@pytest.mark.parametrize(
    ("sent", "drip", "status"),
    [
        (b"", b"", b""),
        (head("/tag", 1000), b"", b"408"),
        (head("/tag", 100_000), b" ", b"408"),
        (head("/predict", 100_000), b" ", b"408"),
        (b"GET / HTTP/1.1\r\nX: ", b"x", b"408"),
        (b"GET / HTTP/1.1\r\nX: ", b"x" * 60_000, b"431"),
        (head("/setup", 10**6), b" ", b"200"),  # answered unread
        (head("/tag", 10**12), b" " * 50_000, b"413"),
    ],
    ids=range(8),
)
def test_a_request_that_never_ends_loses_its_connection(impatient, sent, drip, status):
    reply, deadline = b"", time.monotonic() + 30
    with connect(impatient, sent) as client, suppress(ConnectionError):
        while time.monotonic() < deadline:
            if not select.select([client], [], [], 0.11)[0]:
                client.sendall(drip)
            elif block := client.recv(1000):
                reply += block
            else:
                break
    assert time.monotonic() < deadline and reply[9:12] == status


def test_a_steady_body_and_a_slow_answer_may_outlast_the_timeout(impatient):
    body = json.dumps({"texts": ["Ada flew to Oslo. " * 10_000]}).encode()
    with connect(impatient, head("/tag", len(body))) as client:
        for start in range(0, len(body), 15_000):
            client.sendall(body[start : start + 15_000])
            time.sleep(0.1)
        assert client.recv(12) == b"HTTP/1.1 200"


def test_a_client_that_does_not_read_its_reply_is_dropped():
    async def scene():
        async def endless(scope, receive, send):
            await send({"type": "http.response.start", "status": 200})
            while protocols[0].connections:
                await send({"type": "http.response.body", "body": b"x" * 1000, "more_body": True})
                await asyncio.sleep(0)
            dropped.set()

        dropped, config = asyncio.Event(), uvicorn.Config(endless, log_config=None, ws="none")
        protocols = [protocol_with_timeout(0.1)(config, ServerState(), {})]
        ours, theirs = socket.socketpair()
        with theirs:
            await asyncio.get_running_loop().connect_accepted_socket(lambda: protocols[0], ours)
            theirs.sendall(b"GET / HTTP/1.1\r\n\r\n")
            await asyncio.wait_for(dropped.wait(), 60)

    with patch.object(limits, "SLOWEST_BYTES_PER_SECOND", 10**6):
        asyncio.run(scene())


@pytest.mark.slow
def test_requests_whose_clients_have_left_leave_the_queue(impatient):
    def send(words):
        body = json.dumps({"texts": ["word " * words]}).encode()
        return connect(impatient, head("/tag", len(body)) + body)

    with send(300_000) as first:  # keeps the model busy
        time.sleep(0.3)
        with ExitStack() as waiting:
            clients = [waiting.enter_context(send(5000)) for _ in range(limits.WAITING_LARGE + 1)]
            assert select.select(clients, [], [], 60)[0][0].recv(12) == b"HTTP/1.1 429"
        assert impatient.ask("/health")[0] == 200
        with send(5000) as last:
            assert last.recv(12) == first.recv(12) == b"HTTP/1.1 200"


def test_only_so_many_bulk_requests_wait_on_disk(server):
    start = head("/predict", 3 * limits.BODY_BYTES) + b" " * (limits.BODY_BYTES + 1)
    with ExitStack() as waiting:
        count = limits.BULK_REQUESTS + 1
        clients = [waiting.enter_context(connect(server, start)) for _ in range(count)]
        assert select.select(clients, [], [], 60)[0][0].recv(12) == b"HTTP/1.1 429"
    assert server.ask("/predict", b" " * (2 * limits.BODY_BYTES))[0] == 422  # and not 429


@pytest.mark.parametrize("path", ["/", "/health", "/tag"])
def test_a_foreign_host_is_refused(server, path):
    for host in "ner.example", "localhost.example:80", "127.0.0.1.example", "192.0.2.1", "":
        status, reply = server.ask(path, {"texts": []} if path == "/tag" else None, Host=host)
        assert status == 403 and "--allow-host" in reply["detail"]


def test_loopback_and_allowed_hosts_are_accepted(impatient):
    for host in "LocalHost:1", "app.localhost", "[::1]:8000", "[::1]", "ner.example:443":
        assert impatient.ask("/health", Host=host)[0] == 200
    assert impatient.ask("/health", Host="other.example")[0] == 403
