"""What the built-in recommenders keep between rounds."""

from django.db import models

from collectors.kube.reading.problems import Problem
from collectors.models.clusters import Cluster
from collectors.models.encoded import Decoded


class Learning(models.Model):
    """One workload's usage. It outlives the workload's row and its VPAs, so that recreating either loses nothing."""

    workload_key = models.TextField(primary_key=True)
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    served = models.DateField()  # the last day on which a VPA asked for it
    state = models.BinaryField()  # a Learned, as MessagePack


class Round(models.Model):
    """What went wrong in a cluster's latest round."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="+")
    problems_json = models.TextField(default="[]")
    unmeasured_json = models.TextField(default="[]")

    problems = Decoded("problems_json", list[Problem])
    unmeasured = Decoded("unmeasured_json", frozenset[str])  # the namespaces whose metrics could not be read
