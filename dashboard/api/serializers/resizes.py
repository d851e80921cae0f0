"""A resize, with what became of it."""

from rest_framework import serializers as s

from dashboard.rest.serializers import Amounts, Serializer, Size, one_of, text
from dashboard.ui.resizes import Entry
from sizing.advice.snapshot import Confidence
from sizing.outcomes.resizes import EvidenceCode, Outcome
from sizing.values import Json, Resource


def _moment(name: str, help_text: str | None = None) -> s.DateTimeField:
    return s.DateTimeField(source=f"details.{name}", allow_null=True, help_text=help_text)


class Evidence(Serializer):
    code = one_of(EvidenceCode)
    at = s.DateTimeField()
    message = s.CharField()
    pod = text()
    resources = s.ListField(child=one_of(Resource), help_text="Those whose change can explain it.")


class EarlierAdvice(Serializer):
    """What Justright advised just before the resize."""

    target = Amounts()
    suggested = Size(help_text="The values after the recommended patch.")
    recommender = text()
    confidence = one_of(Confidence, allow_null=True)


class ImageChange(Serializer):
    """The container's image changed in the same rollout."""

    before = s.CharField(source="old_image")
    after = s.CharField(source="image")

    def get_attribute(self, entry: Entry) -> object:
        return entry.details if entry.details.old_image else None


class Resize(Serializer):
    id = s.IntegerField(source="row.pk")
    cluster = s.CharField()
    namespace = s.CharField(source="row.namespace")
    group = s.CharField(source="row.group")
    kind = s.CharField(source="row.kind")
    workload = s.CharField(source="row.workload")
    container = s.CharField(source="row.container", help_text="Empty for the pod's own resources.")
    team = text(source="row.team")
    at = s.DateTimeField(source="details.at")
    before = Size(source="details.before")
    after = Size(source="details.after")
    reverts_to = Size(
        source="details.reverts_to",
        help_text="Differs from before if its regression is also blamed on the resize before it.",
    )
    replicas = s.IntegerField(source="details.replicas")
    advice = EarlierAdvice(source="details.advice", allow_null=True)
    followed_advice = s.BooleanField(source="details.followed_advice")
    is_revert = s.BooleanField(source="details.is_revert")
    set_by_vpa = s.ListField(
        source="details.set_by_vpa", child=one_of(Resource), help_text="What a VPA in an active mode sets instead."
    )
    image_change = ImageChange(allow_null=True)
    saving = Amounts(source="details.saving", help_text="The requests freed, over the pods replaced so far.")
    monthly_saving = s.FloatField(allow_null=True, help_text="At today's prices. Null for Jobs and CronJobs.")
    currency = s.CharField()
    outcome = one_of(Outcome, source="details.outcome")
    evidence = Evidence(source="details.evidence", many=True)
    needs_attention = s.BooleanField(help_text="It regressed lately, and has been neither changed nor dismissed.")
    running_at = _moment("running_at", "When its first pod ran.")
    regressed_at = _moment("regressed_at")
    reverted_at = _moment("reverted_at")
    ended_at = _moment("ended_at", "When its saving ended, since the workload or the container was removed.")
    dismissed_at = _moment("dismissed_at")
    dismissed_by = text(source="details.dismissed_by")
    proposal = s.IntegerField(source="row.proposal_id", allow_null=True, help_text="The proposal that brought it.")

    def to_representation(self, row: object) -> Json:
        return super().to_representation(Entry.of(row))  # type: ignore[arg-type]
