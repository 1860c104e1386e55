"""A real proxy before the test's service, which can lose replies or answer by itself."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.api import Api

LOSE_REPLY = "lose the reply"


class Proxy(ThreadingHTTPServer):
    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.api = Api(target)
        self.requests = []
        self.faults = {}
        """By "METHOD /path": what to do with its next requests, LOSE_REPLY or (status, page)."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.api.close()


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        request = f"{self.command} {self.path.partition('?')[0]}"
        self.server.requests.append(request)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        fault = (self.server.faults.get(request) or [None]).pop(0)
        if fault and fault != LOSE_REPLY:
            return self.reply(fault[0], "text/html", fault[1].encode())
        headers = dict(self.headers)
        response = self.server.api.request(self.command, self.path, content=body, headers=headers)
        if fault == LOSE_REPLY:
            return None
        return self.reply(response.status_code, response.headers["content-type"], response.content)

    do_GET = do_POST = relay

    def reply(self, status, kind, body):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
