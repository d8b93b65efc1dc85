"""Starts `gradus serve` on loopback, and talks to it."""

import contextlib
import http.client
import json
import re
import socket
import subprocess

from harness import BIN


class Server:
    def __init__(self, process):
        self.process, self.greeting = process, process.stdout.readline()
        found = re.search(r":(\d+)/", self.greeting)
        assert found, process.stderr.read()
        self.port = int(found[1])
        self.address = f"127.0.0.1:{self.port}"

    def ask(self, method, path, body=None, headers=None):
        """The reply, with its `content`."""
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            connection.request(method, path, body, headers or {})
            reply = connection.getresponse()
            reply.content = reply.read()
            return reply

    def post(self, path, body, headers=None, status=200):
        reply = self.ask("POST", path, body, headers)
        assert reply.status == status, reply.content
        return json.loads(reply.content)

    def connect(self, sent=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        connection.sendall(sent)
        return connection


def head(length, path="/predict"):
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()


def reply_on(connection):
    """The status and the JSON. It closes the connection."""
    with connection, http.client.HTTPResponse(connection) as reply:
        reply.begin()
        return reply.status, json.loads(reply.read())


@contextlib.contextmanager
def serving(gradus, *arguments, **variables):
    command = [BIN / "gradus", "serve", *map(str, arguments), "--port=0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command, cwd=gradus.folder, env=gradus.env | variables, text=True, **pipes
    ) as process:
        try:
            yield Server(process)
        finally:
            process.kill()
