"""A proposal, and the request for one."""

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as s

from collectors import models, options
from collectors.models import proposals
from collectors.models.proposals import ChangeOutcome, ReachedChange, monthly_saving_of
from dashboard.access.scope import scope_of
from dashboard.rest.serializers import Amounts, Serializer, Size, names, one_of, text
from sizing.advice.presets import Preset
from sizing.changes import Skip
from sizing.selection import HpaChoice, SharedChoice, SidecarChoice
from sizing.sharing import Standing
from sizing.values import Resource


class RevertRequest(Serializer):
    push = s.BooleanField(default=True, help_text="With false, it stops at the diff.")


class ProposalRequest(RevertRequest):
    workload = names(required=False, help_text="Each as name or kind/name. By default all.")
    resource = one_of(Resource, required=False, help_text="Change only this resource.")
    min_saving = s.FloatField(required=False, help_text="Leave out a workload that saves less a month.")
    hpa = one_of(HpaChoice, default="keep")
    sidecars = one_of(SidecarChoice, default="keep")
    shared = one_of(
        SharedChoice,
        default="keep",
        help_text="With include, a shared line changes although some of its users have no advice.",
    )
    preset = one_of(Preset, default="recommended")


class _OfWorkload(Serializer):
    group = s.CharField(source="workload.group")
    kind = s.CharField(source="workload.kind")
    workload = s.CharField(source="workload.name")


class _ContainerChange(_OfWorkload):
    container = s.CharField(help_text="Empty for the pod's own resources.")
    team = text()
    files = names()
    before = Size()
    after = Size()
    saving = Amounts(allow_null=True, help_text="Over the running pods. Null for Jobs and CronJobs.")
    monthly_saving = s.FloatField(allow_null=True)
    outcome = one_of(ChangeOutcome, allow_null=True, help_text="What became of it. Null until it is merged.")


class AlsoChanged(_ContainerChange):
    cluster = text(help_text="Null if only the repository shows the deployment.")
    namespace = s.CharField()
    deployment = s.CharField(help_text="In words. If it can't be rendered, before and after are empty.")
    standing = one_of(Standing, help_text="Whether the new value respects advice of its own. A hook needs none.")


class ProposedChange(_ContainerChange):
    also = s.SerializerMethodField(help_text="The other containers that it reaches, as far as you may see them.")
    also_hidden = s.SerializerMethodField(help_text="How many more it reaches, outside your access.")

    @extend_schema_field(AlsoChanged(many=True))
    def get_also(self, change: proposals.ProposedChange) -> object:
        return AlsoChanged(self._visible(change), many=True).data

    def get_also_hidden(self, change: proposals.ProposedChange) -> int:
        return len(change.also) - len(self._visible(change))

    def _visible(self, change: proposals.ProposedChange) -> list[ReachedChange]:
        scope = scope_of(self.context["request"])
        return [other for other in change.also if scope.may_see(other.cluster, other.namespace)]


class Skipped(_OfWorkload):
    container = text(help_text="Null for the whole workload.")
    code = s.CharField()
    cause = s.SerializerMethodField(help_text="It names what you may see, and counts the rest.")
    held_back_by = names(help_text="The holds on an unchanged workload. Its rows in recommendations/ explain them.")
    proposal = s.SerializerMethodField(help_text="The proposal that has its shared line, if you may see that.")

    def get_proposal(self, skip: Skip) -> int | None:
        return scope_of(self.context["request"]).rival_of(skip)

    def get_cause(self, skip: Skip) -> str:
        return scope_of(self.context["request"]).cause_of(skip)


class Proposal(Serializer):
    id = s.IntegerField()
    cluster = s.CharField(source="cluster.name")
    namespace = s.CharField()
    repository = text(help_text="Null if no listed repository holds its workloads.")
    state = s.ChoiceField(models.Proposal.State.values)
    reason = s.SerializerMethodField(help_text="Why it failed, waits, is not kept current or does not run.")
    not_done = text(help_text="Why the last request is not in its pull request.")
    warning = text(help_text="Which decreases of the open pull request are no longer advised.")
    is_amended = s.BooleanField(help_text="Whether someone else has changed its branch.")
    is_revert = s.BooleanField()
    reverts = s.ListField(child=s.IntegerField(), help_text="The resizes that it takes back.")
    user = text(help_text="Who asked last. Null for the schedule.")
    push = s.BooleanField()
    base = text()
    branch = text()
    number = s.IntegerField(allow_null=True)
    url = text(help_text="Of the pull request.")
    diff = s.CharField()
    proof = text(help_text="Which deployments the edit was checked against. Null once someone else has changed it.")
    changes = ProposedChange(many=True)
    skipped = Skipped(many=True)
    monthly_saving = s.SerializerMethodField(help_text="Of each container that it changes and that you may see, once.")
    currency = s.SerializerMethodField()
    running = s.BooleanField(allow_null=True, help_text="Whether pods run with its values. Null unless it is merged.")
    stalled_at = s.DateTimeField(allow_null=True, help_text="Since when it is merged, and overdue in the cluster.")
    created_at = s.DateTimeField()
    updated_at = s.DateTimeField()
    ended_at = s.DateTimeField(allow_null=True, help_text="When its pull request was merged or closed.")

    def get_reason(self, proposal: models.Proposal) -> str | None:
        return proposal.reason or proposal.not_done

    def get_monthly_saving(self, proposal: models.Proposal) -> float | None:
        return monthly_saving_of(proposal.visible_changes(scope_of(self.context["request"]).may_see))

    def get_currency(self, proposal: object) -> str:
        return options.current().prices.currency
