"""The listening server, and what a test can see of it and do to it apart from SQL."""

import re
import ssl
import traceback
from socketserver import ThreadingTCPServer

from support.servers import InThread
from support.tds.engine.session import ADMIN, Instance
from support.tds.wire.connection import Connection


class TdsServer(InThread, ThreadingTCPServer):
    def __init__(self, password, host="127.0.0.1", certificate=None):
        """`certificate` is a PEM file, with its key beside it."""
        super().__init__((host, 0), Connection)
        self.port = self.server_address[1]
        self.connection_string = f"Server={host},{self.port};Uid={ADMIN};Pwd={password}"
        self.instance = Instance(password)
        self.replica = None  # The server to which read-only logins are sent on.
        self.logins = []
        self.requests = []  # The text of each that lakefeed has made.
        self.sent_bytes = self.attentions = 0
        self.surprises = []  # What it could not run. Any of them fails the test.
        self._triggers = []
        self.tls = certificate and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if certificate:
            self.tls.maximum_version = ssl.TLSVersion.TLSv1_2
            self.tls.load_cert_chain(certificate, certificate.with_suffix(".key"))

    def __exit__(self, *_):
        super().__exit__()
        assert not self.surprises, "\n".join(self.surprises)
        assert not self._triggers, "an expected request never came"

    def handle_error(self, *_):
        self.surprises.append(traceback.format_exc())

    def before(self, pattern, action, skip=0):
        """Calls `action` once, before a request of lakefeed's that matches, after `skip` such."""
        self._triggers.append([re.compile(pattern, re.DOTALL), action, skip])

    def notice(self, session, text):
        if session.program != "lakefeed":
            return
        with self.instance.lock:
            self.requests.append(text)
            for trigger in self._triggers:
                trigger[2] -= bool(trigger[0].search(text))
            due = [action for _, action, skip in self._triggers if skip < 0]
            self._triggers = [trigger for trigger in self._triggers if trigger[2] >= 0]
        for action in due:
            action()

    def expire_changes(self, name):
        """As when Change Tracking's retention period has passed, and its cleanup has run."""
        with self.instance.lock:
            database = self.instance.databases[name]
            for table in database.tables():
                if table.tracking:
                    table.tracking.cleanup_version = len(database.tracked_commits)
                    table.tracking.changes.clear()
