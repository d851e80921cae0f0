"""What one person may see and do. Every page, route and export starts from these querysets."""

import getpass
from contextlib import suppress

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from collectors.actions.settings import Actor
from collectors.models import Activity, Cluster, DailyTotal, Namespace, Recommendation, Workload
from collectors.reading.problems import Problem


class Scope:
    def __init__(self, name: str) -> None:
        self._name = name

    def clusters(self) -> QuerySet[Cluster]:
        return Cluster.objects.configured()

    def problems(self, cluster: Cluster) -> list[Problem]:
        return cluster.problems

    def namespaces(self) -> QuerySet[Namespace]:
        return Namespace.objects.filter(cluster__in=self.clusters()).select_related("cluster")

    def recommendations(self) -> QuerySet[Recommendation]:
        return Recommendation.objects.filter(cluster__in=self.clusters())

    def activity(self) -> QuerySet[Activity]:
        return Activity.objects.filter(cluster__in=self.clusters())

    def daily_totals(self) -> QuerySet[DailyTotal]:
        return DailyTotal.objects.filter(cluster__in=self.clusters())

    def cluster(self, name: str) -> Cluster:
        return get_object_or_404(self.clusters(), name=name)

    def namespace(self, cluster: str, name: str) -> Namespace:
        return get_object_or_404(self.namespaces(), cluster__name=cluster, name=name)

    def workload(self, cluster: str, namespace: str, kind: str, name: str) -> Workload:
        return get_object_or_404(self.namespace(cluster, namespace).workload_set, slug=kind.lower(), name=name)

    def actor(self, namespace: Namespace) -> Actor:
        return Actor(self._name)


def scope_of(request: HttpRequest) -> Scope:
    if request.user.is_authenticated:
        return Scope(request.user.get_username())
    return Scope(local_user() if settings.SITE.local_only else "anonymous")


def local_user() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return "local"
