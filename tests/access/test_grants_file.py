"""A mistake in the grants file is refused with its line and its true cause, and never changes who may do what."""

import pytest

from dashboard.config.grants import Grant, read_grants
from sizing.values import InvalidValue


def read(tmp_path, text):
    (tmp_path / "grants.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_grants(tmp_path / "grants.yaml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('- role: viewer\n  users: "*"\n  role: admin\n  groups: [a]', "line 3: the key 'role' is already on line 1"),
        ("- {role: admin, users: a, namespaces: shop, 'namespaces': '*'}", "line 1: the key 'namespaces' is already"),
        ("grants: []\ngrants: [{role: admin, users: a}]", "line 2: the key 'grants' is already on line 1"),
        ("- &key role: viewer\n  users: a\n  *key : admin", "line 3: a key must be a word"),
        ('- {role: viewer, groups: "*"}', r"grant 1: '\*' would match nobody.*write users: \"\*\""),
        ('- {role: viewer, groups: ["team-*"]}', "would match nobody"),
        ('- {role: viewer, users: ["*@example.com"]}', r"'\*@example.com' would match nobody"),
        ("- {role: viewer, users: a@example.com; b@example.com}", "several addresses in one name"),
        ("- {role: viewer, groups: [“platform”]}", "curly quotes"),
        ("- {role: admin, users: null}", "names no users and no groups"),
        ("- {role: admin, users: a, namespaces: ~}", "are empty"),
        ("- role: viewer\n\tusers: a", "line 2: it is indented with a tab"),
        ("-\trole: viewer\n\tusers: a", "line 1: it is indented with a tab"),
        ("- role: viewer\n\u00a0\u00a0users: a", "line 2: it has a non-breaking"),
        ("- role:\u00a0viewer\n  users: a", "line 1: it has a non-breaking"),
        ("-\u00a0role: viewer\n  users: a", "line 1: it has a non-breaking"),
        ("- role: viewer\n  users:\u00a0a\n  groups: b", "line 2: it has a non-breaking"),
        ("- role: viewer\n  groups: Domain\u00a0Users", "line 2: it has a non-breaking"),
        ("- {role: viewer, users: a}\n---\n- {role: admin, users: b}", "line 3: a second document"),
        ("- role: viewer\n  users: *@example.com", "line 2: a pattern that starts with . needs quotes"),
        ("- role: viewer\n  users: a\n  namespaces: *-prod", "line 3: .* starts with . needs quotes"),
        ("- role: viewer\n  users: a\n  namespaces: ['*', !kube-system ]", "line 3: .* is a YAML tag"),
        ("```yaml\n- {role: viewer, users: a}\n```", "line 1: this is the fence of a Markdown"),
        ("- role: viewer\n users: a", "line 2: this is not valid YAML .* indentation"),
        ("- role: viewer\n  users: zoë".encode("cp1252"), "line 2: this is not plain text in UTF-8"),
    ],
)
def test_mistake_is_refused_with_its_true_cause(tmp_path, text, cause):
    with pytest.raises(InvalidValue, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"- &a {{role: viewer, users: [{'someone, ' * 20_000}]}}\n" + "- *a\n" * 20_000, "line 7: with its aliases"),
        (f"- &a {{role: viewer, users: '{'someone, ' * 20_000}'}}\n" + "- *a\n" * 20_000, "limit of 1,048,576 bytes"),
        ("- &n0 []\n" + "".join(f"- &n{n + 1} [*n{n}, *n{n}]\n" for n in range(99)), "with its aliases written out"),
        ("- &a [*a]", "line 1: no anchor ends above this alias"),
        ("- " * 100_000, "deeper than the limit of 50"),
        ("[" * 100_000, "deeper than the limit of 50"),
    ],
    ids=["long list", "long text", "doubling", "circle", "deep", "deep in brackets"],
)
def test_file_that_would_fill_the_memory_is_refused_at_a_stated_limit(tmp_path, text, cause):
    with pytest.raises(InvalidValue, match=cause):
        read(tmp_path, text)


def test_aliases_document_marks_and_harmless_spaces_are_read(tmp_path):
    text = "---\n- &a {role: viewer,\tgroups: [a,\u00a0no]} # one\u00a0two\n- {<<: *a, role: editor}\n---\n"
    assert read(tmp_path, text) == (Grant("viewer", groups=("a", "no")), Grant("editor", groups=("a", "no")))
