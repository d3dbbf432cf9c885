"""The clouds' side of signing in, on loopback: a token server, and checks on what a model server is sent."""

import hashlib
import hmac
import json
import re
import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

AWS_SECRET = "aws-secret-0123456789"


def tls_for(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context


class TokenServer(ThreadingHTTPServer):
    """Hands out numbered tokens as Entra, Google and a container's agent do. Only the newest is valid."""

    def __init__(self, lifetime=3600, tls=None):
        super().__init__(("127.0.0.1", 0), _Tokens)
        self.lifetime, self.issued, self.asked = lifetime, [], []
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def service_account(self, path):
        key = rsa.generate_private_key(65537, 2048).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        account = {"type": "service_account", "project_id": "acme", "client_email": "agent@acme.test"}
        path.write_text(json.dumps(account | {"private_key": key.decode(), "token_uri": f"{self.url}/token"}))


class _Tokens(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append(self.path + self.rfile.read(int(self.headers.get("content-length", 0))).decode())
        tenant = f"{server.url}/tenant"
        reply = {
            "token_endpoint": f"{tenant}/token",
            "authorization_endpoint": f"{tenant}/in",
            "issuer": tenant,
        }
        if "openid-configuration" not in self.path:
            server.issued.append(token := f"minted-token-{len(server.issued)}")
            end = (datetime.now(UTC) + timedelta(seconds=server.lifetime)).isoformat()
            reply = {"access_token": token, "expires_in": server.lifetime, "token_type": "Bearer"}
            reply |= {"AccessKeyId": "AKID", "SecretAccessKey": AWS_SECRET, "Token": token, "Expiration": end}
        content = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *args):
        pass


def signed_for(turn):
    """The region and service of a request's AWS signature, or None if that is not the request's own."""
    form = r"AWS4-HMAC-SHA256 Credential=AKID/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    if not (match := re.fullmatch(form, turn.headers.get("authorization", ""))):
        return None
    scope, names, signature = match.groups()
    headers = "".join(f"{name}:{turn.headers[name]}\n" for name in names.split(";"))
    request = "\n".join(["POST", quote(turn.path), "", headers, names, hashlib.sha256(turn.raw).hexdigest()])
    digest = hashlib.sha256(request.encode()).hexdigest()
    key = f"AWS4{AWS_SECRET}".encode()
    for part in (
        *scope.split("/"),
        "\n".join(["AWS4-HMAC-SHA256", turn.headers["x-amz-date"], scope, digest]),
    ):
        key = hmac.digest(key, part.encode(), "sha256")
    return tuple(scope.split("/")[1:3]) if key.hex() == signature else None
