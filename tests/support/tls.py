"""Servers that speak TLS, each with a private certificate authority."""

import socket

import trustme

from tests.support.programs import AS_ROOT
from tests.support.servers import Server


class TlsServer(Server):
    """Its certificate is for localhost, and not for 127.0.0.1."""

    def __init__(self):
        super().__init__()
        self.authority, self.certificate, self.key = (self.folder / name for name in ("ca.crt", "tls.crt", "tls.key"))
        authority = trustme.CA()
        issued = authority.issue_cert("localhost")
        authority.cert_pem.write_to_path(self.authority)
        issued.cert_chain_pems[0].write_to_path(self.certificate)
        issued.private_key_pem.write_to_path(self.key)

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
        # Started by root, conda-forge's build looks for the group "nobody", which Debian lacks.
        (self.folder / "nginx.conf").write_text(f"""
            {"user root;" if AS_ROOT else ""}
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
