"""The file of --repositories."""

import pytest

from collectors.gitops import repositories
from collectors.options import Author, GitHubApp, PathEntry
from sizing.values import InvalidValue

LISTED = """\
- url: https://git.example.com/platform/deploy.git
  forge: Forgejo
  token_file: token
  labels: right-sizing, bot
  draft: true
  paths: {shop: ./apps/shop/, prod/bank: .}
- charts: [https://charts.example.com, oci://registry.example.com/platform]
"""
ON_GITHUB = "url: 'https://example.com/a/b', forge: github"
WITH_TOKEN = f"{ON_GITHUB}, token_env: TOKEN"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "repositories.yaml").write_text(text)
        return repositories.read_repositories(tmp_path / "repositories.yaml")

    return read


def test_an_entry_is_read_and_its_token_each_time(read, tmp_path):
    [one] = read(LISTED).git
    assert (one.forge, one.labels, one.draft) == ("gitea", ("right-sizing", "bot"), True)
    assert one.paths == {"shop": (PathEntry("apps/shop"),), "prod/bank": (PathEntry(""),)}
    for token in ("first", "second"):
        (tmp_path / "token").write_text(f"\ufeff{token}\r\n")
        assert repositories.token_of(one) == token
    (tmp_path / "token").write_text("user s3cret")
    with pytest.raises(InvalidValue, match="holds more than a token"):
        repositories.token_of(one)


def test_a_repository_is_found_however_it_is_spelled_and_no_other_is(read):
    same = [
        "https://Git.Example.com:443/Platform/Deploy/",
        "http://bot:s3cret@git.example.com/platform/deploy",
        "git@git.example.com:platform/deploy.git",
        "ssh://git@git.example.com:2222/platform/deploy.git",
    ]
    others = [
        "https://git.example.com/platform/deploy-old.git",
        "https://git.example.com:8443/platform/deploy.git",
        "https://git.example.com.example.org/platform/deploy.git",
        "https://git.example.com@example.org/platform/deploy.git",
        "https://git.example.com/platform/deploy/../other",
        "/platform/deploy.git",
        "",
    ]
    assert [url for url in same + others if repositories.find(read(LISTED), url)] == same
    assert repositories.shown(same[1]) == "http://git.example.com/platform/deploy"


def test_charts_come_only_from_under_a_listed_address(read):
    allowed = ["https://charts.example.com/stable/", "oci://registry.example.com/platform/cache"]
    others = [
        "http://charts.example.com",
        "https://charts.example.com.example.org",
        "oci://registry.example.com/platform-old",
        "oci://registry.example.com/platform/%2e%2e/other",
        "https://git.example.com/platform/deploy.git",
    ]
    assert [url for url in allowed + others if repositories.allows_charts(read(LISTED), url)] == allowed


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("{url: 'https://bot:s3cret@example.com/a/b'}", "holds a user or a password"),
        ("{url: 'https://example.com/a/b', token: s3cret}", "does not belong in this file"),
        ("{url: 'https://example.com/a/b', token_env: glpat-s3cret}", "name of a variable"),
        ("{url: 'https://example.com/a/b', forge: github}", "needs a token"),
        ("{url: 'https://example.com/a/b', forge: bitbucket}", "not one of github, gitlab, gitea"),
        ("{url: 'https://example.com/a/b', labels: [a]}", "need a forge"),
        ("{url: 'https://example.com/a/b', path: a}", "unknown field `path`"),
        ("{url: 'https://example.com/a/b', paths: {web: ../a}}", "must lie in the repository"),
        ("{url: 'https://example.com/a/b', paths: {shop: a}}", "a path for shop too"),
        ("{url: example.com/a/b}", "not an address like"),
        ("{url: 'git@git.example.com:platform/deploy'}", "the same repository as"),
        (f"{{{WITH_TOKEN}, author: bot@example.com}}", "a name and an address"),
        (f'{{{WITH_TOKEN}, author: "Bot\\nparent <bot@example.com>"}}', "a name and an address"),
        (f"{{{WITH_TOKEN}, signing_key_file: bot.key}}", "add author"),
        (f"{{{WITH_TOKEN}, author: A <a@b>, signing_key_file: BEGIN PRIVATE KEY s3cret}}", "and not the key"),
        (f"{{{WITH_TOKEN}, max_open: 0}}", "at least 1"),
        (f"{{{WITH_TOKEN}, max_open: ten}}", "a whole number"),
        (f"{{{WITH_TOKEN}, github_app: {{id: 1, key_file: a}}}}", "both token_env and github_app"),
        (f"{{{ON_GITHUB}, github_app: {{id: 1}}}}", "missing required field `key_file`"),
        (f"{{{ON_GITHUB}, github_app: {{id: my-app, key_file: a}}}}", "the App ID or the Client ID"),
        (
            "{url: 'https://example.com/a/b', forge: gitlab, github_app: {id: 1, key_file: a}}",
            "only with forge: github",
        ),
        ("{charts: stable}", "not an address like"),
    ],
)
def test_a_mistake_names_its_entry_and_no_secret(read, entry, said):
    with pytest.raises(InvalidValue, match=f"entry 3: .*{said}") as caught:
        read(f"{LISTED}- {entry}\n")
    assert "s3cret" not in str(caught.value)


def test_an_app_an_author_and_a_limit_are_read(read, tmp_path):
    author = "author: 'sizing[bot]  <1+sizing[bot]@users.noreply.github.com>', signing_key_file: bot.key"
    [repository] = read(f"- {{{ON_GITHUB}, github_app: {{id: 12345, key_file: app.pem}}, {author}, max_open: 3}}").git
    assert repository.github_app == GitHubApp("12345", str(tmp_path / "app.pem"))
    assert repository.author == Author("sizing[bot]", "1+sizing[bot]@users.noreply.github.com")
    assert (repository.signing_key_file, repository.max_open) == (str(tmp_path / "bot.key"), 3)
    assert read(LISTED).git[0].max_open == 10


def test_paths_take_a_list_with_a_chart_and_its_values(tmp_path):
    paths = "{eu/shop: [apps/shop, {chart: ./charts/web/, values: [prod.yaml, clusters/eu.yaml]}]}"
    (tmp_path / "file").write_text(f"- {{url: /deploy, paths: {paths}, never_edit: ['**/deploy.yaml']}}")
    [repository] = repositories.read_repositories(tmp_path / "file").git
    release = PathEntry("charts/web", ("prod.yaml", "clusters/eu.yaml"))
    assert (repository.paths, repository.never_edit) == (
        {"eu/shop": (PathEntry("apps/shop"), release)},
        ("**/deploy.yaml",),
    )
