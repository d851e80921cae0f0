"""Nothing of a repository is stored but the changed amounts and their keys."""

import difflib
import json
from importlib import import_module

import pytest

from collectors.gitops.masking import NOT_SHOWN, masked_diff

migration = import_module("collectors.migrations.0015_mask_diffs")
SECRET = "hunter2"
POD = {"name": "app", "resources": {"requests": {"cpu": "500m", "memory": "1Gi"}}, "args": [SECRET]}
LIST = {"kind": "List", "items": [{"kind": "Secret", "stringData": {"a": SECRET}}, {"containers": [POD]}]}
OPERATION = {"op": "replace", "path": "/spec/containers/0/resources/requests/cpu", "value": "500m"}
FILES = {
    "password after resources": f"resources:\n  requests:\n    cpu: 500m\npassword: {SECRET}\n",
    "one-line list": json.dumps(LIST),
    "flow mapping": f"app: {{password: {SECRET}, resources: {{requests: {{cpu: 500m, memory: 1Gi}}}}}}\n",
    "comment": f"resources:\n  requests:\n    cpu: 500m  # {SECRET}\n",
    "block scalar": f"patches:\n- patch: |\n    token: {SECRET}\n    requests:\n      cpu: 500m\n",
    "JSON string": f"patches:\n- patch: {json.dumps(json.dumps([OPERATION, {'op': 'add', 'value': SECRET}]))}\n",
    "Windows": f"\ufeffrequests:\r\n  cpu: '500m'\r\n{SECRET}: a\r\n",
    "line like a header": f"requests:\n  cpu: 500m\n-- {SECRET}: a\n++ {SECRET}: b\n",
}


def masked(before, after):
    return masked_diff("a.yaml", before and before.encode(), after and after.encode())


def migrated(before, after):
    lines = difflib.unified_diff(before.split("\n"), after.split("\n"), "a/a.yaml", "b/a.yaml", lineterm="")
    return migration.masked("\n".join(lines) + "\n")


def changed(diff):
    return [line[0] + line.split()[-1] for line in diff.splitlines()[2:] if line[0] in "+-"]


@pytest.mark.parametrize("mask", [masked, migrated])
@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_only_the_changed_amount_is_kept(mask, text):
    diff = mask(text, text.replace("500m", "100m"))
    assert changed(diff) == ["-500m", "+100m"]
    assert (SECRET in diff, "1Gi" in diff, NOT_SHOWN in diff) == (False, False, False)
    assert migration.masked(diff) == diff


def test_keys_and_names_locate_each_value():
    manifest = {"kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": [{"name": "proxy"}, POD]}}
    before = json.dumps(manifest)
    assert masked(before, before.replace("500m", "0.1").replace(', "memory": "1Gi"', "")).splitlines() == [
        "--- a/a.yaml",
        "+++ b/a.yaml",
        "@@ Pod/web @@",
        " spec:",
        "   containers:",
        "     - name: app",
        "       resources:",
        "         requests:",
        "-          cpu: 500m",
        "+          cpu: 0.1",
        "-          memory: 1Gi",
    ]


def test_anchor_that_moves_shows_only_what_changes():
    before = f"a: &all {{token: {SECRET}, cpu: 500m}}\nb: *all\n"
    after = f"a: {{token: {SECRET}, cpu: 100m}}\nb: &all {{token: {SECRET}, cpu: 500m}}\n"
    assert masked(before, after).splitlines()[3:] == [" a:", "-  cpu: 500m", "+  cpu: 100m"]
    assert SECRET not in migrated(before, after)


def test_new_file_shows_only_its_amounts():
    diff = masked(None, FILES["password after resources"])
    assert (diff.startswith("--- /dev/null\n"), changed(diff), SECRET in diff) == (True, ["+500m"], False)
    assert NOT_SHOWN in diff


def test_utf16_is_read():
    before, after = (f"cpu: {amount}".encode("utf-16") for amount in ("500m", "100m"))
    assert changed(masked_diff("a.yaml", before, after)) == ["-500m", "+100m"]


@pytest.mark.parametrize(
    "text",
    [
        "sidecar.istio.io/proxyCPULimit: '80'",
        "config.linkerd.io/proxy-memory-request: '80'",
        "target: {averageUtilization: 80}",
        "triggers: [{type: cpu, metadata: {value: '80'}}]",
        "[{op: replace, path: /spec/triggers/0/metadata/value, value: '80'}]",
        "parameters: [{name: resources.limits.cpu, value: '80'}]",
    ],
)
def test_each_kind_of_value_that_an_edit_writes_is_shown(text):
    assert changed(masked(text, text.replace("80", "90"))) == ["-80", "+90"]


@pytest.mark.parametrize(
    "text",
    [
        "password: 4711",
        "memcachedPassword: 4711",
        "resources: {token: 4711}",
        "cpu: pass4711",
        "env: [{name: PIN, value: '4711'}]",
        "kind: Secret\nstringData: {memory: '4711'}",
        "users: {'4711': admin}",
        "a: b  # cpu: 4711",
        "PIN=4711",
        "{{ cpu: 4711",
        "a: &a [*a, 4711]",
    ],
)
def test_other_changes_of_a_reviewer_are_only_mentioned(text):
    for before, after in ((text, text.replace("4711", "4712")), (None, text), (text, None)):
        assert masked(before, after).splitlines()[2:] == [NOT_SHOWN]
