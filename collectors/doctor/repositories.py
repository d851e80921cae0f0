"""Checking the entries of --repositories, and the programs that an edit runs."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator

from collectors.doctor.results import Result
from collectors.gitops import access
from collectors.options import Repositories, Repository

OLDEST_GIT = (2, 31)  # the first that takes its configuration from the environment, which is how it gets a token


def check(listed: Repositories) -> Iterator[Result]:
    git = _version("git", "--version")
    if usable := bool(git) and tuple(map(int, git.split(".")[:2])) >= OLDEST_GIT:
        yield Result("ok", f"git {git} is installed.")
    else:
        problem = f"git {git} is too old" if git else "git can't be run"
        fix = f"Install git {'.'.join(map(str, OLDEST_GIT))} or newer, and put it on PATH."
        yield Result("fault", f"{problem}, so nothing can be proposed.", fix)
    yield _renderer("helm", _version("helm", "version", "--short"), "charts")
    if shutil.which("kustomize") or not shutil.which("kubectl"):
        yield _renderer("kustomize", _version("kustomize", "version"), "kustomizations")
    else:
        yield Result("ok", "kustomize is not installed, so kubectl kustomize is used.")
    if any(repository.signing_key_file for repository in listed.git) and not shutil.which("ssh-keygen"):
        fix = "Install OpenSSH's client, such as the package openssh-client."
        yield Result("fault", "ssh-keygen is not on PATH, so no commit can be signed.", fix)
    yield from map(_repository, listed.git if usable else ())
    for login in listed.chart_logins:
        if fault := access.fault_of_charts(listed, login.url):
            yield Result("fault", fault, "Check its address, username and token in --repositories.")
        else:
            yield Result("ok", f"{login.url} accepts the login of {login.username}.")
    if not listed.charts:
        fix = "If Git holds only their values, add an entry like {charts: https://charts.example.com}."
        yield Result("note", "No chart repository is listed, so remote charts are not fetched.", fix)


def _renderer(name: str, version: str, what: str) -> Result:
    if version:
        return Result("ok", f"{name} {version} is installed.")
    return Result(
        "note", f"{name} can't be run, so workloads from {what} are left out.", "Install it, and put it on PATH."
    )


def _repository(repository: Repository) -> Result:
    if fault := access.fault_of(repository):
        return Result("fault", fault, "Check its entry in --repositories.")
    if repository.forge:
        commits = "signed commits" if repository.signing_key_file else "commits"
        author = f"{repository.author.name} <{repository.author.email}>"
        return Result(
            "ok", f"{repository.url} can be read, and a dry run of a push works. It gets {commits} by {author}."
        )
    message = f"{repository.url} can be read. It has no forge, so its proposals stop at the diff."
    return Result("note", message, "For pull requests, add forge and a token to its entry.")


def _version(*command: str) -> str:
    """Returns an empty string if the program can't be run."""
    try:
        environment = os.environ | {"KUBECONFIG": os.devnull}
        said = subprocess.run(command, env=environment, capture_output=True, check=True, timeout=30).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
    found = re.search(rb"\d+\.\d+(\.\d+)?", said)
    # A build from source may not know its version.
    return found[0].decode() if found else "" if command[0] == "git" else "of an unknown version"
