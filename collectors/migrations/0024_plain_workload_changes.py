"""A workload's change keeps only its kind. Nothing read its values, nor the changes of verdicts and findings."""

from typing import Any

from django.db import migrations, models

KINDS = ("added", "resized", "removed")


def keep_kinds(apps: Any, schema_editor: Any) -> None:
    changes = apps.get_model("collectors", "WorkloadChange").objects
    for kind in KINDS:
        changes.filter(kind__contains=kind).update(kind=kind)
    changes.exclude(kind__in=KINDS).delete()


class Migration(migrations.Migration):
    dependencies = [("collectors", "0023_reconciled_proposals")]
    operations = [
        # The defaults are for the way back.
        migrations.AlterField("workloadchange", "before_json", models.TextField(default="{}")),
        migrations.AlterField("workloadchange", "after_json", models.TextField(default="{}")),
        migrations.RemoveField("workloadchange", "before_json"),
        migrations.RemoveField("workloadchange", "after_json"),
        migrations.RenameField("workloadchange", "aspects_json", "kind"),
        migrations.AlterField(
            "workloadchange", "kind", models.TextField(choices=[(kind, kind.capitalize()) for kind in KINDS])
        ),
        migrations.RunPython(keep_kinds, migrations.RunPython.noop),
    ]
