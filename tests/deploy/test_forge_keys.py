"""The keys of a GitHub App and for signing come from Secrets."""

import pytest

from collectors.gitops.repositories import read_repositories
from collectors.options import Author, GitHubApp
from tests.deploy.chart import template

ON_GITHUB = {"url": "https://git.example.com/platform/deploy.git", "forge": "github"}
APP = {"github_app": {"id": 12345678, "keySecret": {"name": "app", "key": "app.pem"}}}
SIGNING = {"signingKeySecret": {"name": "bot", "key": "id_ed25519"}}


def test_each_key_is_mounted_where_the_file_of_repositories_names_it(render, tmp_path):
    entry = ON_GITHUB | APP | SIGNING | {"author": "Bot <bot@example.com>", "max_open": 3}
    manifests = render({"repositories": [{"charts": "https://charts.example.com"}, entry]})

    (tmp_path / "listed.yaml").write_text(manifests.one("ConfigMap")["data"]["repositories.yaml"])
    [repository] = read_repositories(tmp_path / "listed.yaml").git
    volumes = manifests.one("Deployment")["spec"]["template"]["spec"]["volumes"]
    [sources] = [volume["projected"]["sources"] for volume in volumes if volume["name"] == "git"]
    secrets = [source["secret"] for source in sources if "secret" in source]
    files = {
        (secret["name"], item["key"]): str(tmp_path / item["path"]) for secret in secrets for item in secret["items"]
    }
    assert repository.github_app == GitHubApp("12345678", files["app", "app.pem"])
    assert repository.signing_key_file == files["bot", "id_ed25519"]
    assert (repository.author, repository.max_open) == (Author("Bot", "bot@example.com"), 3)


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        (APP | {"forge": "gitlab"}, "needs forge: github"),
        (APP | SIGNING, "Give author"),
        (APP | {"max_open": 0}, "max_open"),
    ],
)
def test_a_mistake_stops_the_installation(tmp_path, entry, said):
    result = template(tmp_path, {"repositories": [ON_GITHUB | entry]})
    assert result.returncode != 0
    assert said in result.stderr
