"""One value changes, and every other byte stays."""

from random import Random

import pytest
import yaml

from collectors.gitops.editor import nodes, splicing
from collectors.gitops.editor.nodes import BadYaml, Named, Step
from collectors.gitops.editor.splicing import REMOVE, put

CPU = (0, "resources", "requests", "cpu")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("resources:\n  requests:\n    cpu: 1   # é ✓ 😀\n", "resources:\n  requests:\n    cpu: 100m   # é ✓ 😀\n"),
        ("# é 😀\nresources: {requests: { cpu: '1' }}", "# é 😀\nresources: {requests: { cpu: '100m' }}"),
        ("resources: {requests: {memory: 1Gi}}\n", "resources: {requests: {memory: 1Gi, cpu: 100m}}\n"),
        ("resources: {} # none\n# end\n", "resources: # none\n  requests:\n    cpu: 100m\n# end\n"),
        ("resources:\n  {}\n  # limits:\nz: 1", "resources:\n  requests:\n    cpu: 100m\n  # limits:\nz: 1"),
        ("resources:\n  # limits: {}\nz: 1\n", "resources:\n  requests:\n    cpu: 100m\n  # limits: {}\nz: 1\n"),
        ("\ufeffa:\r\n    b: 1", "\ufeffa:\r\n    b: 1\r\nresources:\r\n    requests:\r\n        cpu: 100m"),
        (
            "a: |\n  text\n\n# end\n---\nb: 1\n",
            "a: |\n  text\nresources:\n  requests:\n    cpu: 100m\n\n# end\n---\nb: 1\n",
        ),
        ('{"resources": {"requests": {"cpu": 0.5}}}', '{"resources": {"requests": {"cpu": "100m"}}}'),
        ("# nothing yet", "# nothing yet\nresources:\n  requests:\n    cpu: 100m\n"),
        ('{\n  "a": 1\n}\n', '{\n  "a": 1,\n  "resources": {"requests": {"cpu": "100m"}}\n}\n'),
        ("resources: {requests: {cpu: &c 1}}\nb: *c\n", "resources: {requests: {cpu: 100m}}\nb: &c 1\n"),
        (
            "a: &r\n  requests: {cpu: 1, memory: 1Gi}\nresources: *r\n",
            "a: &r\n  requests: {cpu: 1, memory: 1Gi}\n"
            "resources:\n  <<: *r\n  requests:\n    cpu: 100m\n    memory: 1Gi\n",
        ),
    ],
)
def test_value_is_set_in_the_files_own_style(before, after):
    assert put(before, CPU, "100m", alone=True) == after


def test_item_is_found_by_name_or_added_also_inside_an_inline_patch():
    text = "patch: |-\n  list:\n  - name: a # first\n    n: 1\nz: 1\n"
    path = (0, "patch", Step.INSIDE, 0, "list")
    assert put(text, (*path, Named("name", "a"), "n"), 2) == text.replace("n: 1", "n: 2")
    assert put(text, (*path, Named("name", "b"), "m"), "2") == text.replace("z:", '  - name: b\n    m: "2"\nz:')


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a: 1\r\nresources:\r\n  requests:\r\n    cpu: 1 # why\r\nz: 1\r\n", "a: 1\r\nz: 1\r\n"),
        ("resources:\n  requests:\n    # why\n    cpu: 1\n", "resources:\n  requests:\n    # why\n    {}\n"),
        ("resources: {requests: {cpu: 1, memory: 2}}", "resources: {requests: {memory: 2}}"),
        ("resources: {requests: {memory: 2, cpu: 1}}", "resources: {requests: {memory: 2}}"),
    ],
)
def test_removed_value_takes_its_empty_maps_along(before, after):
    assert put(before, CPU, REMOVE) == after


@pytest.mark.parametrize("seed", range(4))
def test_any_document_loads_as_before_but_for_that_value(seed):
    random = Random(seed)

    def any_value(depth, earlier):
        if depth == 0 or random.random() < 0.2:
            return random.choice(["1", 2, "a b", "é", None, {}, "two\nlines\n"])
        if earlier and random.random() < 0.2:
            return random.choice(earlier)
        earlier.append(made := {key: any_value(depth - 1, earlier) for key in random.sample("abcd", 2)})
        return made

    def with_value(old, path):
        return (old or {}) | {path[0]: with_value((old or {}).get(path[0]), path[1:])} if path else "100m"

    tried = 0
    for _ in range(150):
        document, path = (
            {key: any_value(3, shared := []) for key in "ab"} | {"c": {"a": any_value(2, shared)}},
            random.choices("abc", k=4),
        )
        style = {"default_flow_style": random.choice([True, False, None]), "indent": random.choice([2, 4])}
        text = yaml.safe_dump(document, line_break=random.choice(["\n", "\r\n"]), allow_unicode=True, **style)
        try:
            expected = with_value(document, path)
        except (AttributeError, TypeError):
            with pytest.raises(BadYaml):
                put(text, (0, *path), "100m", alone=True)
        else:
            tried += 1
            assert yaml.safe_load(put(text, (0, *path), "100m", alone=True)) == expected, text
    assert tried > 75


@pytest.mark.parametrize(
    "text",
    [
        "[" * 500,
        "a: &a [1, 1]\n"
        + "".join(f"{c}: &{c} [{f'*{p}, ' * 9}]\n" for p, c in zip("abcdefgh", "bcdefghi", strict=True)),
    ],
)
def test_file_above_a_limit_is_refused(text):
    with pytest.raises(BadYaml, match="limit"):
        nodes.parse(text)


def test_many_edits_at_once_give_what_they_give_one_by_one():
    text = "".join(
        f"app{n}:\n  image: {'x' * 40 * (n % 9)}\n  resources: {{}}\n  other:\n    a: 1\n" for n in range(40)
    )
    paths = [
        ("resources", "requests", "cpu"),
        ("resources", "limits", "cpu"),
        ("other", "b"),
        ("other", "a"),
        ("new", "a"),
    ]
    edits = [((0, f"app{n}", *path), f"{n}m", True) for n in range(40) for path in paths[: n % 6]]
    one_by_one = text
    for path, value, alone in edits:
        one_by_one = splicing.put(one_by_one, path, value, alone=alone)
    assert splicing.put_all(text, edits) == one_by_one
