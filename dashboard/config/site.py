"""The flags that concern only the dashboard. They are `settings.SITE`."""

from ipaddress import IPv4Network, IPv6Network
from urllib.parse import urlsplit

from dashboard.config.grants import Grant
from dashboard.config.types import is_loopback
from sizing.values import Value


class Site(Value, frozen=True):
    host: str
    port: int
    base_path: str
    public_url: str | None
    allowed_hosts: tuple[str, ...]
    auth: str
    local_only: bool  # there is no login only because the address is loopback
    grants: tuple[Grant, ...]
    oidc_issuer: str | None
    oidc_client_id: str | None
    oidc_client_secret: str | None
    oidc_user_claim: str
    oidc_groups_claim: str
    oidc_scopes: tuple[str, ...]
    trusted_proxies: tuple[IPv4Network | IPv6Network, ...]
    proxy_user_header: str
    proxy_groups_header: str
    metrics_token: str | None
    metrics_detail: str
    show_all: bool
    enable_cost: bool
    verbosity: int
    log_format: str

    @property
    def public_origin(self) -> str | None:
        return "{}://{}".format(*urlsplit(self.public_url)) if self.public_url else None

    @property
    def behind_tls(self) -> bool:
        return (self.public_url or "").startswith("https:")

    @property
    def host_names(self) -> list[str]:
        named = [*self.allowed_hosts, *([str(urlsplit(self.public_url).hostname)] if self.public_url else [])]
        return [*named, "localhost", "127.0.0.1", "[::1]", self.host] if named or is_loopback(self.host) else ["*"]

    def fault(self) -> str | None:
        """Why these flags would let in nobody, or everybody by mistake."""
        if self.auth == "none" and self.grants:
            return "--grants has no effect without a login. Choose one with --auth."
        if self.auth == "oidc" and not (self.oidc_issuer and self.oidc_client_id):
            return "--auth oidc needs --oidc-issuer and --oidc-client-id."
        if self.auth == "proxy" and not self.trusted_proxies:
            return "--auth proxy needs --trusted-proxies: the addresses whose headers are believed."
        if self.auth in ("oidc", "proxy") and not self.grants:
            return f"With --auth {self.auth}, nobody may see anything without a grant. Name a file with --grants."
        return None

    def __repr__(self) -> str:
        return f"Site(auth={self.auth!r}, and values that may be secret)"
