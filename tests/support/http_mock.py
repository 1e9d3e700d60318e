"""An HTTP server on loopback that answers by a function, and can pass requests on to a store."""

import json
import ssl
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from support.servers import InThread


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))

    @property
    def writes(self):
        return self.method in ("PUT", "POST")

    @property
    def commits(self):
        return self.writes and self.names("_delta_log/") and self.names(".json")

    @property
    def lists(self):
        return self.query.get("comp") == "list" or bool({"list-type", "fields"} & set(self.query))

    def names(self, text):
        return text in unquote(self.target)

    def add_query(self, text):
        self.target += ("&" if "?" in self.target else "?") + text

    def __str__(self):
        return f"{self.method} {unquote(self.target)}"


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    cut: bool = False  # The connection ends halfway through the body.


def json_reply(content, status=200):
    return Reply(status, json.dumps(content, default=str).encode())


def xml_error(status, code, **headers):
    body = f"<Error><Code>{code}</Code><Message>So says the mock.</Message></Error>"
    return Reply(status, body.encode(), {"x-ms-error-code": code, **headers})


def forward(request, port):
    headers = {name: value for name, value in request.headers.items() if name != "connection"}
    with closing(HTTPConnection("127.0.0.1", port)) as upstream:
        upstream.request(request.method, request.target, request.body or None, headers)
        reply = upstream.getresponse()
        headers = {name.lower(): value for name, value in reply.getheaders()}
        return Reply(reply.status, reply.read(), headers)


class Mock(InThread, ThreadingHTTPServer):
    """`answer(request)` gives a Reply, or None to hang up. `seen` has every request."""

    request_queue_size = 128

    def __init__(self, answer, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.seen = []
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def take(self):
        seen, self.seen = self.seen, []
        return seen


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError, ssl.SSLError):  # A client may hang up, or be killed.
            super().handle()

    def serve(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = Request(self.command, self.path, headers, body)
        self.server.seen.append(request)
        reply = self.server.answer(request)
        self.close_connection = reply is None or reply.cut
        if reply is None:
            return
        headers = {"content-length": len(reply.body)}
        for name, value in reply.headers.items():
            hop = name in ("connection", "keep-alive", "transfer-encoding")
            if not hop and (name != "content-length" or request.method == "HEAD"):
                headers[name] = value
        self.send_response_only(reply.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if request.method != "HEAD":
            self.wfile.write(reply.body[: len(reply.body) // 2] if reply.cut else reply.body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def log_message(self, *_):
        pass
