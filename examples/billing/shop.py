"""The outside world: `shop.py api` takes payments, and `shop.py signup NAME PLAN` signs one up."""

import base64
import hmac
import json
import os
import sys
import time
import urllib.request
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

arrivals: list[float] = []


class Payments(BaseHTTPRequestHandler):
    """Allows five calls a second, and has a bad moment now and then. It declines the card of `broke`."""

    def do_POST(self) -> None:
        customer = json.loads(self.rfile.read(int(self.headers["content-length"])))["customer"]
        arrivals.append(time.monotonic())
        if len(arrivals) > 5 and arrivals[-1] - arrivals[-6] < 1:
            status = 429
        elif len(arrivals) % 7 in (1, 2):
            status = 429 if len(arrivals) % 7 == 1 else 500
        else:
            status = 402 if (self.path, customer) == ("/charges", "broke") else 201
        print(self.path, customer, status, self.headers["idempotency-key"], flush=True)
        self.send_response_only(status)
        self.end_headers()


def sign_up(customer: str, plan: str) -> None:
    body = json.dumps({"customer": customer, "plan": plan})
    delivery, now = f"msg_{uuid.uuid4().hex}", str(int(time.time()))
    key = base64.b64decode(os.environ["SIGNUP_SECRET"].removeprefix("whsec_"))
    signature = base64.b64encode(hmac.digest(key, f"{delivery}.{now}.{body}".encode(), "sha256")).decode()
    headers = {"webhook-id": delivery, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
    url = os.environ.get("FLATRUN_URL", "http://127.0.0.1:7070") + "/hooks/signups"
    with urllib.request.urlopen(urllib.request.Request(url, body.encode(), headers)) as response:
        print(response.read().decode())


match sys.argv[1:]:
    case ["api"]:
        server = HTTPServer(("127.0.0.1", int(os.environ.get("SHOP_PORT", "7071"))), Payments)
        print(f"Taking payments on port {server.server_port}", flush=True)
        server.serve_forever()
    case ["signup", customer, plan]:
        sign_up(customer, plan)
    case _:
        sys.exit(__doc__)
