"""Renames in the code only. Tables and columns keep their names."""

from typing import Any

from django.db import migrations, models
from django.db.migrations.operations.base import Operation


def renamed(model: str, old: str, new: str, field: "type[models.Field[Any, Any]]", **options: Any) -> list[Operation]:
    return [migrations.RenameField(model, old, new), migrations.AlterField(model, new, field(db_column=old, **options))]


class Migration(migrations.Migration):
    dependencies = [("collectors", "0006_changes_and_leader")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveConstraint("job", "each_job_once"),
                *renamed("job", "task", "kind", models.TextField),
                *renamed("job", "namespace", "key", models.TextField, default=""),
                *renamed("job", "urgent", "priority", models.BooleanField, default=False),
                *renamed("job", "hurried", "run_has_priority", models.BooleanField, default=False),
                migrations.AddConstraint(
                    "job", models.UniqueConstraint(fields=("cluster", "kind", "key"), name="each_job_once")
                ),
                *renamed("activity", "ticket", "read_sequence", models.BigIntegerField, db_default=0, default=0),
                *renamed("cluster", "survey_json", "info_json", models.TextField, default="{}"),
                *renamed("cluster", "survey_ticket", "info_sequence", models.BigIntegerField, db_default=0, default=0),
                *renamed("cluster", "tickets", "last_read_sequence", models.BigIntegerField, default=0),
                *renamed("namespace", "marks_json", "settings_metadata_json", models.TextField, default="{}"),
                *renamed("namespace", "ticket", "read_sequence", models.BigIntegerField, default=0),
                *renamed("workload", "case_json", "snapshot_json", models.TextField),
                *renamed("workload", "case_digest", "snapshot_digest", models.TextField),
                migrations.RemoveConstraint("tombstone", "each_tombstone_once"),
                *renamed("tombstone", "ticket", "read_sequence", models.BigIntegerField),
                migrations.AddConstraint(
                    "tombstone",
                    models.UniqueConstraint(fields=("cluster", "name", "read_sequence"), name="each_tombstone_once"),
                ),
                migrations.RenameModel("Bookmark", "HistoryCursor"),
                migrations.AlterModelTable("historycursor", "collectors_bookmark"),
                migrations.AlterField(
                    "historycursor",
                    "namespace",
                    models.OneToOneField(
                        "collectors.namespace",
                        models.CASCADE,
                        primary_key=True,
                        serialize=False,
                        related_name="history_cursor",
                    ),
                ),
            ]
        )
    ]
