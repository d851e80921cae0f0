"""Storing what holds for a cluster as a whole, and making sure before a write that nothing else manages it."""

from datetime import datetime

from django.utils import timezone

from collectors import options
from collectors.cluster.connect import gateway_to
from collectors.models import Cluster, ClusterCapacity
from collectors.models.encoded import encode
from collectors.reading.capacity import read_capacity
from collectors.reading.read import Reading
from collectors.reading.survey import survey, with_standby_afresh
from sizing.values import digest

PROCESS_START = timezone.now()


def store_cluster_info(cluster: Cluster, reading: Reading, sequence: int, read_at: datetime) -> bool:
    """Gives whether it has changed. Afterwards `cluster` has the latest, which may be that of a later read."""
    gateway, before = gateway_to(str(cluster.name)), cluster.survey_json
    capacity = read_capacity(gateway, reading)
    values = {"digest": digest(capacity), "capacity_json": encode(capacity)}
    is_new = not ClusterCapacity.objects.filter(cluster=cluster, digest=values["digest"]).exists()
    if is_new:
        ClusterCapacity.objects.update_or_create(values, cluster=cluster)
    cluster.survey_json = encode(survey(gateway, reading, options.current(), cluster.survey))
    # Another process may have read the cluster since, and found that Goldilocks now runs there.
    unless_overtaken = Cluster.objects.filter(pk=cluster.pk, survey_ticket__lte=sequence)
    if not unless_overtaken.update(survey_json=cluster.survey_json, survey_ticket=sequence, standby_checked_at=read_at):
        cluster.refresh_from_db(fields=["survey_json"])
    return is_new or cluster.survey_json != before


def check_standby(cluster: Cluster) -> None:
    """Goldilocks may have been started while Justright was down. This reads just enough to find that out."""
    checked = cluster.standby_checked_at
    if checked and checked >= PROCESS_START and not cluster.overdue:
        return
    now, unchanged = timezone.now(), Cluster.objects.filter(pk=cluster.pk, survey_json=cluster.survey_json)
    cluster.survey_json = encode(with_standby_afresh(gateway_to(str(cluster.name)), cluster.survey, options.current()))
    unchanged.update(survey_json=cluster.survey_json, standby_checked_at=now)
