"""Choosing clusters from a kubeconfig, and logging in to them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from collectors.cluster.gateway import Unreachable
from collectors.options import Source

IN_CLUSTER = "in-cluster"


class KubeconfigError(Unreachable):
    pass


class NoCluster(KubeconfigError):
    """Nothing names a cluster, as opposed to something being wrong with the one that is named."""


def choose_sources(kubeconfig: str | None, contexts: Sequence[str]) -> tuple[Source, ...]:
    """The current context is fixed here, so that `kubectl config use-context` can't redirect a running Justright."""
    in_pod = "KUBERNETES_SERVICE_HOST" in os.environ
    if in_pod and not kubeconfig and not contexts and not any(path.is_file() for path in _paths(None)):
        return (Source(IN_CLUSTER),)
    needs_file = not contexts or any(not in_pod or wanted.rpartition("=")[2] != IN_CLUSTER for wanted in contexts)
    known, current = _contexts(kubeconfig) if needs_file else ([], None)
    if not contexts and not current:
        hint = f"Choose one with --context: {', '.join(known)}." if known else "It has no contexts either."
        raise NoCluster(f"The kubeconfig {_shown(kubeconfig)} has no current context. {hint}")
    sources: dict[str, Source] = {}
    for wanted in contexts or [str(current)]:
        name, _, context = (wanted, "", wanted) if wanted in known or "=" not in wanted else wanted.partition("=")
        if context not in known and not (in_pod and context == IN_CLUSTER):
            raise KubeconfigError(
                f"The kubeconfig {_shown(kubeconfig)} has no context {context!r}. "
                f"Choose with --context: {', '.join(known)}."
            )
        source = Source(url_safe(name), context if context in known else None)
        if sources.setdefault(source.name, source) != source:
            raise KubeconfigError(
                f"Two contexts would both be called {source.name}. Name one: --context other={context}."
            )
    return tuple(sources.values())


def url_safe(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip("-.")[:200] or "cluster"


def log_in(kubeconfig: str | None, source: Source) -> Any:
    """A client configuration with fresh credentials."""
    from kubernetes import client, config

    configuration = client.Configuration()
    try:
        if source.context is None:
            config.load_incluster_config(configuration)
        else:
            config.load_kube_config(_shown(kubeconfig), source.context, configuration, persist_config=False)
    except Exception as error:
        raise KubeconfigError(
            f"Can't log in to {source.name}: {_cause(error)} Check that kubectl works with it."
        ) from None
    return configuration


def _contexts(kubeconfig: str | None) -> tuple[list[str], str | None]:
    if not any(path.is_file() for path in _paths(kubeconfig)):
        error = KubeconfigError if kubeconfig else NoCluster
        raise error(
            f"There is no kubeconfig at {_shown(kubeconfig)}. Name one with --kubeconfig, or try `justright demo`."
        )
    from kubernetes.config.kube_config import KubeConfigMerger

    try:
        merged = KubeConfigMerger(_shown(kubeconfig)).config.value
        return [context["name"] for context in merged.get("contexts") or []], merged.get("current-context")
    except Exception as error:
        raise KubeconfigError(f"The kubeconfig {_shown(kubeconfig)} can't be read: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    """The loader fails in many ways, and some of its messages quote the file, with its credentials."""
    if mark := getattr(error, "problem_mark", None):
        return f"line {mark.line + 1} is not valid YAML."
    if isinstance(error, OSError):
        return f"{error.strerror}: {error.filename}."
    if type(error).__name__ == "ConfigException":
        return f"{str(error).rstrip('.')}."
    return "it is not in the form of a kubeconfig."


def _paths(kubeconfig: str | None) -> list[Path]:
    listed = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    return [Path(part).expanduser() for part in listed.split(os.pathsep) if part]


def _shown(kubeconfig: str | None) -> str:
    return os.pathsep.join(map(str, _paths(kubeconfig)))
