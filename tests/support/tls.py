"""Servers that speak TLS with a self-signed certificate, which is also the authority to trust."""

import socket
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.servers import Server


class TlsServer(Server):
    """Its certificate is for localhost, and not for 127.0.0.1."""

    def __init__(self):
        super().__init__()
        self.certificate, self.key = self.folder / "tls.crt", self.folder / "tls.key"
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        name = x509.Name.from_rfc4514_string("CN=localhost")
        draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        pem = serialization.Encoding.PEM
        self.certificate.write_bytes(draft.sign(key, hashes.SHA256()).public_bytes(pem))
        self.key.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class TlsRedis(TlsServer):
    program = "redis-server"

    def arguments(self):
        tls = ["--tls-cert-file", self.certificate, "--tls-key-file", self.key, "--tls-auth-clients", "no"]
        return ["--bind", "127.0.0.1", "--port", "0", "--tls-port", str(self.port), "--save", "", *tls]


class Nginx(TlsServer):
    """Ends TLS on each port in `sites`, which maps it to the body of a server block. One must be `self.port`."""

    program = "nginx"

    def __init__(self):
        super().__init__()
        self.sites = {}

    def arguments(self):
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (self.folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid {self.folder}/pid; error_log stderr; events {{}}
            http {{
                access_log off;
                {" ".join(f"{kind}_temp_path {self.folder}/{kind};" for kind in kinds)}
                proxy_buffering off;
                ssl_certificate {self.certificate};
                ssl_certificate_key {self.key};
                proxy_set_header Host $http_host;
                proxy_set_header X-Forwarded-Proto https;
                {" ".join(f"server {{ listen 127.0.0.1:{port} ssl; {body} }}" for port, body in self.sites.items())}
            }}""")
        return ["-e", "stderr", "-c", self.folder / "nginx.conf"]
