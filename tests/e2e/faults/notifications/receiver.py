"""Receives notifications on loopback, and checks each with the public packages.

Takes a folder and a signing key. It writes its port to FOLDER/port, and a line of JSON
for each request to FOLDER/requests. FOLDER/NAME, if it exists, says how to answer
/NAME: with a status code, or "hang" until the file is gone. With a certificate and its
key as further arguments, it speaks TLS. Below /NAME it stands in for the commit statuses
of GitHub's and GitLab's APIs.
"""

import json
import re
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

from cloudevents.core.bindings.http import HTTPMessage, from_http_event
from standardwebhooks import Webhook

FOLDER = Path(sys.argv[1])
WEBHOOK = Webhook(sys.argv[2])
WRITING = threading.Lock()
# For each service: the path of a commit's statuses, its states, and its longest description.
SERVICES = [
    (r"repos/([^/]+/[^/]+)/statuses/(\w{40})", "error failure pending success", 140),
    (
        r"projects/([^/]+)/statuses/(\w{40})",
        "pending running success failed canceled",
        255,
    ),
]


def read_status(path, headers, body):
    """Raises if the service would refuse the request."""
    status = json.loads(body)
    for pattern, states, longest in SERVICES:
        if found := re.fullmatch(pattern, path):
            assert headers["authorization"] == "Bearer the-token"
            assert status["state"] in states.split()
            assert len(status["description"]) <= longest
            return {"project": unquote(found[1]), "commit": found[2], "status": status}
    raise LookupError(path)


def read(headers, body):
    """Raises if the signature or the CloudEvent is wrong."""
    plain = WEBHOOK.verify(body, headers)
    if headers["content-type"] == "application/json":
        return {"slack": plain}
    event = from_http_event(HTTPMessage(headers, body))
    return {
        "event": event.get_id(),
        "type": event.get_type(),
        "subject": event.get_subject(),
        "data": event.get_data(),
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers["content-length"]))
        name, _, rest = self.path.lstrip("/").partition("/")
        seen = read_status(rest, headers, body) if rest else read(headers, body)
        orders = FOLDER / name
        try:
            answer = orders.read_text()
        except FileNotFoundError:
            answer = "204"
        seen.update(path=f"/{name}", answer=answer, id=headers["webhook-id"])
        with WRITING, (FOLDER / "requests").open("a") as requests:
            requests.write(json.dumps(seen) + "\n")
        if answer == "hang":
            while orders.exists():
                time.sleep(0.1)
            return
        self.send_response(int(answer))
        self.send_header("Location", "/redirected")
        self.end_headers()


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if len(sys.argv) > 3:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[3], sys.argv[4])
    server.socket = context.wrap_socket(server.socket, server_side=True)
(FOLDER / "port").write_text(str(server.server_port))
server.serve_forever()
