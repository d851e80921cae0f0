"""One kubeconfig file: the fields that kubectl reads, and the combinations that it refuses."""

import os
from collections import Counter
from pathlib import Path
from typing import Any, Literal

import msgspec
from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from collectors.yaml_file import read_yaml
from sizing.quantities import MI
from sizing.values import InvalidValue, quoted

LARGEST_FILE = 8 * MI
_EXEC_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")


class NamedEntry(msgspec.Struct):
    name: str = ""


class Extension(NamedEntry):
    extension: Any = None


class Variable(NamedEntry):
    value: str = ""


class AuthProvider(NamedEntry):
    config: dict[str, str] = {}


class Exec(msgspec.Struct, rename="camel"):
    command: str = ""
    args: list[str] = []
    env: list[Variable] = []
    api_version: str = ""
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = ""

    def check(self) -> None:
        if not self.command:
            raise InvalidValue("its user's exec has no command")
        if self.api_version not in _EXEC_VERSIONS:
            raise InvalidValue(f"its user's exec.apiVersion must be {' or '.join(_EXEC_VERSIONS)}")
        if not self.interactive_mode and self.api_version.endswith("/v1"):
            raise InvalidValue("its user's exec needs an interactiveMode: Never, IfAvailable or Always")


class ClusterEntry(msgspec.Struct, rename="kebab"):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    extensions: list[Extension] = []

    @property
    def url(self) -> str:
        """The server's URL, including any path prefix of a gateway such as Rancher."""
        address = parse_url(self.server if "://" in self.server else f"http://{self.server}")
        return address._replace(query=None, fragment=None).url.rstrip("/")

    def check(self) -> None:
        try:
            address = parse_url(self.url)
        except LocationParseError:
            address = None
        if not address or address.scheme not in ("http", "https") or not address.host or address.auth:
            raise InvalidValue("its cluster's server is not an address like https://api.example.com:6443")
        if self.proxy_url and not self.proxy_url.lower().startswith(("http://", "https://", "socks5://", "socks5h://")):
            raise InvalidValue("its cluster's proxy-url must start with http://, https:// or socks5://")
        if self.insecure_skip_tls_verify and (self.certificate_authority or self.certificate_authority_data):
            raise InvalidValue("its cluster has both insecure-skip-tls-verify and a certificate-authority; remove one")


class UserEntry(msgspec.Struct, rename="kebab"):
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = msgspec.field(name="tokenFile", default="")
    username: str = ""
    password: str = ""
    auth_provider: AuthProvider | None = None
    exec: Exec | None = None
    as_user: str = msgspec.field(name="as", default="")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}
    # The file and the entry's name, since a refreshed token is saved there.
    origin: tuple[str, str] = ("", "")

    def check(self) -> None:
        if (self.as_uid or self.as_groups or self.as_user_extra) and not self.as_user:
            raise InvalidValue("its user has as-uid, as-groups or as-user-extra, but no `as` to name whom to act as")
        if (self.token or self.token_file) and (self.username or self.password):
            raise InvalidValue("its user has both a token and a username or password; remove one")
        if (self.client_certificate or self.client_certificate_data) and not (self.client_key or self.client_key_data):
            raise InvalidValue("its user has a client-certificate, but no client-key")
        if self.exec and self.auth_provider:
            raise InvalidValue("its user has both exec and an auth-provider; remove one")
        if self.auth_provider and self.auth_provider.name != "oidc":
            raise InvalidValue(
                f"its user's auth-provider {quoted(self.auth_provider.name)} is not one that kubectl still has; "
                "use an exec plugin, such as gke-gcloud-auth-plugin or kubelogin"
            )
        if self.exec:
            self.exec.check()


class Context(msgspec.Struct):
    cluster: str = ""
    user: str = ""


class NamedCluster(NamedEntry):
    cluster: ClusterEntry = msgspec.field(default_factory=ClusterEntry)


class NamedUser(NamedEntry):
    user: UserEntry = msgspec.field(default_factory=UserEntry)


class NamedContext(NamedEntry):
    context: Context = msgspec.field(default_factory=Context)


class KubeconfigFile(msgspec.Struct, rename="kebab"):
    kind: str = ""
    current_context: str = ""
    clusters: list[NamedCluster] = []
    users: list[NamedUser] = []
    contexts: list[NamedContext] = []


def read_file(path: Path) -> KubeconfigFile:
    written = read_yaml(path, largest=LARGEST_FILE, typed=True)
    try:
        file = msgspec.convert(_without_nulls(written or {}), KubeconfigFile)
    except msgspec.ValidationError as error:
        raise InvalidValue(f"{path} is not in the form of a kubeconfig: {error}") from None
    if file.kind not in ("", "Config"):
        raise InvalidValue(f"{path} has the kind {quoted(file.kind)}, where a kubeconfig has Config")
    for kind in ("clusters", "users", "contexts"):
        for name, count in Counter(entry.name for entry in getattr(file, kind)).items():
            if count > 1:
                raise InvalidValue(f"{path} has {count} {kind} with the name {quoted(name)}; keep one")
    _resolve_paths(file, path.absolute())
    return file


def _without_nulls(value: Any) -> Any:
    """kubectl writes `users: null` and `env: null`, and reads null as absent."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _resolve_paths(file: KubeconfigFile, path: Path) -> None:
    """A path is relative to the file that has it, which in a merged list need not be the context's."""

    def beside(name: str) -> str:
        return name and os.path.normpath(path.parent / name)

    for cluster in (entry.cluster for entry in file.clusters):
        cluster.certificate_authority = beside(cluster.certificate_authority)
    for entry in file.users:
        user = entry.user
        user.origin = (str(path), entry.name)
        user.client_certificate, user.client_key = beside(user.client_certificate), beside(user.client_key)
        user.token_file = beside(user.token_file)
        if user.exec and os.sep in user.exec.command:
            user.exec.command = beside(user.exec.command)
