import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("collectors", "0005_safe_advice")]

    operations = [
        migrations.AddField("bookmark", "last_row", models.BigIntegerField(db_default=0, default=0)),
        migrations.AddField("cluster", "standby_checked_at", models.DateTimeField(null=True)),
        migrations.AddField("cluster", "leader", models.TextField(db_default="", default="")),
        migrations.AddField("cluster", "leader_until", models.DateTimeField(null=True)),
        migrations.AddField("namespace", "cache_sequence", models.BigIntegerField(db_default=0, default=0)),
        migrations.AddField("workload", "read_sequence", models.BigIntegerField(db_default=0, default=0)),
        migrations.AddField("workload", "uses_built_in", models.BooleanField(db_default=False, default=False)),
        migrations.AddIndex(
            "workload",
            models.Index(condition=models.Q(uses_built_in=True), fields=["namespace"], name="built_in_workloads"),
        ),
        migrations.AddIndex("recommendation", models.Index(fields=["recommender"], name="rows_by_recommender")),
        migrations.CreateModel(
            name="WorkloadChange",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("namespace", models.TextField()),
                ("workload_key", models.TextField()),
                ("at", models.DateTimeField()),
                ("aspects_json", models.TextField()),
                ("before_json", models.TextField()),
                ("after_json", models.TextField()),
                (
                    "cluster",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="collectors.cluster",
                    ),
                ),
            ],
            options={"indexes": [models.Index(fields=["cluster", "at"], name="changes_by_age")]},
        ),
        # The column stays, since processes of the previous version still use it during a rolling upgrade.
        migrations.AlterField("cluster", "syncs_since_full", models.IntegerField(db_default=0, default=0)),
        migrations.SeparateDatabaseAndState(state_operations=[migrations.RemoveField("cluster", "syncs_since_full")]),
    ]
