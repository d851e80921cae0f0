"""Charts from a repository or a registry that wants a login, pulled by the real helm from a server on loopback."""

import base64
import hashlib
import json
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
import yaml

from collectors.doctor import repositories as doctor
from collectors.gitops import access
from collectors.gitops.repositories import chart_login, read_repositories
from sizing.values import InvalidValue
from tests.editing.repository import CHART, Repository
from tests.editing.test_flux import manifest
from tests.editing.test_other_deployments import application

TOKEN = "s3cret-t0ken"
LOGIN = f"Basic {base64.b64encode(f'bot:{TOKEN}'.encode()).decode()}"
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
SOURCE = "source.toolkit.fluxcd.io/v1"


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        login = self.headers["Authorization"]
        server.logins.append(login)
        status = 200 if self.path in server.files else 404
        body = server.files.get(self.path, b"")
        if server.is_private and login != LOGIN:
            status = 401
            body = json.dumps({"errors": [{"code": "DENIED", "message": f"not {login}"}]}).encode()
        self.send_response(status)
        self.send_header("WWW-Authenticate", 'Basic realm="charts"')
        self.send_header("Content-Type", MANIFEST if "/manifests/" in self.path else "application/json")
        self.send_header("Docker-Content-Digest", digest_of(body))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serving(tls, files, *, is_private):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        vars(server).update(files=files, is_private=is_private, logins=[], host=f"127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def tls(tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context


def index(url):
    return yaml.safe_dump(
        {"apiVersion": "v1", "entries": {"web": [{"name": "web", "version": "1.0.0", "urls": [url]}]}}
    )


@pytest.fixture
def server(tools, tmp_path, tls):
    """It is a chart repository at /team, and a registry with team/web."""
    Repository(tmp_path / "source").write(CHART)
    subprocess.run(["helm", "package", tmp_path / "source", "-d", tmp_path], check=True, capture_output=True)
    archive = (tmp_path / "web-1.0.0.tgz").read_bytes()
    config = json.dumps({"apiVersion": "v2", "name": "web", "version": "1.0.0"}).encode()

    def described(kind, content):
        return {"mediaType": f"application/vnd.cncf.helm.{kind}", "digest": digest_of(content), "size": len(content)}

    parts = {"config": described("config.v1+json", config), "layers": [described("chart.content.v1.tar+gzip", archive)]}
    image = json.dumps({"schemaVersion": 2, "mediaType": MANIFEST} | parts).encode()
    files = {"/v2/": b"{}", "/team/index.yaml": index("web.tgz").encode(), "/team/web.tgz": archive}
    files |= {f"/v2/team/web/manifests/{name}": image for name in ("1.0.0", digest_of(image))}
    files |= {f"/v2/team/web/blobs/{digest_of(blob)}": blob for blob in (config, archive)}
    with serving(tls, files, is_private=True) as server:
        server.digest = digest_of(image)
        yield server


@pytest.fixture
def listing(repository, tmp_path):
    def listing(url, token=TOKEN):
        (tmp_path / "token").write_text(f"{token}\n")
        (tmp_path / "listed.yaml").write_text(f"- {{charts: '{url}', username: bot, token_file: token}}\n")
        listed = read_repositories(tmp_path / "listed.yaml")
        repository.remotes = access.remotes_of(listed)
        return listed

    return listing


def deploying(url, chart="web"):
    return {"app.yaml": application("web", "shop", {"repoURL": url, "chart": chart, "targetRevision": "1.0.0"})}


def logins_checked(listed):
    return [result for result in doctor.check(listed) if "127.0.0.1" in result.message]


@pytest.mark.parametrize("scheme", ["https", "oci"])
def test_chart_is_pulled_with_a_login_that_shows_nowhere(repository, server, listing, monkeypatch, scheme):
    url = f"{scheme}://{server.host}/team"
    repository.write(deploying(url))
    commands = []
    popen = subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *given, **options: commands.append((given, options)) or popen(*given, **options)
    )

    [refused] = logins_checked(listing(url, "wrong-t0ken"))
    code, cause = repository.left()
    assert (code, refused.level) == ("not_rendered", "fault")
    assert not any(secret in f"{cause} {refused}" for secret in ("t0ken", server.logins[-1].split()[-1]))

    assert [result.level for result in logins_checked(listing(url))] == ["ok"]
    assert list(repository.lines()) == ["app.yaml"]
    assert ("pull" in repr(commands), "t0ken" in repr(commands)) == (True, False)


def test_login_is_not_sent_to_another_server_that_the_index_names(repository, server, listing, tls):
    with serving(tls, dict(server.files), is_private=False) as other:
        server.files["/team/index.yaml"] = index(f"https://{other.host}/team/web.tgz").encode()
        listing(url := f"https://{server.host}/team")
        repository.write(deploying(url))
        assert (list(repository.lines()), set(other.logins)) == (["app.yaml"], {None})


def test_name_of_a_chart_may_have_a_slash(repository, server, listing):
    listing(f"oci://{server.host}")
    repository.write(deploying(server.host, "team/web"))
    assert list(repository.lines()) == ["app.yaml"]
    repository.write(deploying(server.host, "team/../web"))
    assert "is not the name of a chart" in repository.left()[1]


def test_digest_comes_before_a_tag(repository, server, listing):
    listing(f"oci://{server.host}/team")
    source = {"url": f"oci://{server.host}/team/web", "ref": {"tag": "2.0.0", "digest": server.digest}}
    release = {"chartRef": {"kind": "OCIRepository", "name": "web"}}
    repository.write({"source.yaml": manifest(SOURCE, "OCIRepository", "shop", source)})
    repository.write({"release.yaml": manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", release)})
    assert list(repository.lines()) == ["release.yaml"]


def test_login_serves_only_what_lies_under_its_entry(listing):
    listed = listing("https://charts.example.com/team")
    paths = ["s://charts.example.com/team/a", "://charts.example.com/team", "s://charts.example.com/team/../b"]
    paths += ["s://charts.example.com/teams", "s://charts.example.com:444/team", "s://charts.example.com.org/team"]
    assert [path for path in paths if chart_login(listed, f"http{path}")] == paths[:1]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("username: bot", "needs both"),
        ("token_env: TOKEN", "needs both"),
        (f"username: bot, password: {TOKEN}", "does not belong"),
        (f"username: 'bot:{TOKEN}', token_env: TOKEN", "only the name"),
    ],
)
def test_mistake_in_a_login_is_named_without_the_token(tmp_path, fields, words):
    (tmp_path / "listed.yaml").write_text(f"- {{charts: 'oci://registry.example.com', {fields}}}\n")
    with pytest.raises(InvalidValue, match=words) as raised:
        read_repositories(tmp_path / "listed.yaml")
    assert TOKEN not in str(raised.value)
