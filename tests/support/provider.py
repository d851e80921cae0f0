"""An OpenID Connect provider on loopback, which logs in whoever `claims` describes, without asking."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey, KeySet

CLIENT, SECRET = "justright", "s3cret"


class Provider:
    def __init__(self):
        self.claims, self.userinfo = {}, {}
        self.key = self._published = ECKey.generate_key(parameters={"kid": "1"})
        self.userinfo_status = 200
        self._codes = {}
        handler = type("Handler", (BaseHTTPRequestHandler,), {"log_message": lambda *_: None})
        handler.do_GET = handler.do_POST = lambda request: self._serve(request)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        # Another name than Justright's, so that a browser takes it for another site.
        self.url = f"http://localhost:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, request):
        url = urlsplit(request.path)
        sent = dict(parse_qsl(url.query or request.rfile.read(int(request.headers.get("Content-Length", 0))).decode()))
        status, headers, body = 200, {"Content-Type": "application/json"}, {}
        if url.path == "/authorize":
            self._codes[code := secrets.token_hex()] = sent
            status, headers = (
                302,
                {"Location": f"{sent['redirect_uri']}?{urlencode({'code': code, 'state': sent['state']})}"},
            )
        elif url.path == "/token":
            status, body = self._token(sent, request.headers["Authorization"])
        elif url.path == "/keys":
            body = KeySet([self._published]).as_dict(private=False)
        elif url.path == "/userinfo":
            status, body = self.userinfo_status, {"sub": "1", **self.userinfo}
        else:
            names = {"authorization_endpoint": "authorize", "token_endpoint": "token", "userinfo_endpoint": "userinfo"}
            body = {name: f"{self.url}/{path}" for name, path in (names | {"jwks_uri": "keys"}).items()}
            body |= {"issuer": self.url, "id_token_signing_alg_values_supported": ["ES256"]}
        request.send_response(status)
        for name, value in headers.items():
            request.send_header(name, value)
        request.end_headers()
        request.wfile.write(json.dumps(body).encode())

    def _token(self, sent, authorization):
        asked = self._codes.pop(sent["code"], {})
        challenge = (
            base64.urlsafe_b64encode(hashlib.sha256(sent["code_verifier"].encode()).digest()).decode().rstrip("=")
        )
        client = "Basic " + base64.b64encode(f"{CLIENT}:{SECRET}".encode()).decode()
        if (asked.get("code_challenge"), asked.get("redirect_uri"), client) != (
            challenge,
            sent["redirect_uri"],
            authorization,
        ):
            return 400, {"error": "invalid_grant"}
        now = int(time.time())
        claims = {"iss": self.url, "aud": CLIENT, "sub": "1", "nonce": asked["nonce"], "iat": now, "exp": now + 60}
        id_token = jwt.encode({"alg": "ES256", "kid": "1"}, claims | self.claims, self.key)
        return 200, {"access_token": secrets.token_hex(), "token_type": "Bearer", "id_token": id_token}
