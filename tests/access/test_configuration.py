"""The grants file, the flags that must go together, and the headers that protect a page."""

import pytest
from msgspec.structs import replace

from dashboard.config.grants import Grant, read_grants
from sizing.values import InvalidValue


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "grants.yaml").write_text(text, encoding)
    return read_grants(tmp_path / "grants.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_grants_are_read_as_people_write_them(tmp_path, encoding):
    text = "grants:\r\n- role: Editor\r\n  users: Dev@Example.com, ops\r\n  groups: [007, 'cn=a,ou=b']\r\n"
    text += "  namespaces: Team-*, shop\r\n"
    assert read(tmp_path, text, encoding) == (
        Grant("editor", ("dev@example.com", "ops"), ("007", "cn=a,ou=b"), ("*",), ("team-*", "shop")),
    )


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("- {role: viewer, users: a, namespace: shop}", "grant 1: .*unknown field `namespace`"),
        (
            "- {role: viewer, users: a}\n- {role: owner, users: a}",
            "grant 2: 'owner' is not one of viewer, editor, admin",
        ),
        ("- {role: viewer}", "no users and no groups"),
        ("- role: viewer\n  users: a\n  namespaces:\n", "are empty"),
        ("- role: viewer\n  users: a\n  namespaces: *\n", "line 3: a pattern that starts with . needs quotes"),
        ("- {role: viewer, users: a, namespaces: 'team-.*'}", "has a dot"),
        ("role: viewer", "must be a list"),
    ],
)
def test_doubtful_grant_is_refused_and_never_widened(tmp_path, text, hint):
    with pytest.raises(InvalidValue, match=hint):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        ({"grants": (Grant("viewer"),)}, "no effect without a login"),
        ({"auth": "oidc"}, "--oidc-issuer"),
        ({"auth": "proxy"}, "--trusted-proxies"),
        ({"auth": "proxy", "trusted_proxies": ("192.0.2.1",)}, "--grants"),
    ],
)
def test_flags_that_would_let_in_nobody_or_everybody_are_refused(settings, flags, hint):
    assert hint in replace(settings.SITE, **flags).fault()


@pytest.mark.django_db
def test_pages_allow_no_inline_or_foreign_code(client):
    policy = client.get("/")["Content-Security-Policy"]
    assert {"default-src 'none'", "script-src 'self'", "style-src 'self'"} <= set(policy.split("; "))


def test_deployment_check_is_clean_behind_tls(spawn):
    check = spawn(
        "manage",
        "check",
        "--deploy",
        "--fail-level=WARNING",
        env={"JUSTRIGHT_PUBLIC_URL": "https://sizing.example.com"},
    )
    assert (check.wait(), check.output.strip()) == (0, "System check identified no issues (0 silenced).")


def test_cluster_credentials_reach_neither_database_nor_log(spawn, kube):
    kube.deployment(kube.namespace("shop"), "web")
    run = spawn("create-vpas", "-n", "shop", "-v", "9", kubeconfig=kube.kubeconfig())
    assert run.wait() == 0
    stored = b"".join(path.read_bytes() for path in run.data_dir.iterdir())
    assert b"goldilocks-web" in stored
    assert kube.server.tokens["admin"].encode() not in stored + run.output.encode()
