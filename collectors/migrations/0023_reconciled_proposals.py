from typing import Any

from django.db import migrations, models


def describe_existing(apps: Any, schema_editor: Any) -> None:
    proposals = apps.get_model("collectors", "Proposal").objects.exclude(number=None)
    # They have a description, though not a known one. Without any, they would get their labels and reviewers again.
    proposals.exclude(commit=None).update(described="")
    proposals.filter(state="empty").update(is_withdrawn=True, commit=None)


class Migration(migrations.Migration):
    dependencies = [
        ("collectors", "0022_row_caveats"),
    ]

    operations = [
        migrations.CreateModel(
            name="RepositoryStatus",
            fields=[
                ("url", models.TextField(primary_key=True, serialize=False)),
                ("fault", models.TextField(null=True)),
                ("checked_at", models.DateTimeField()),
            ],
        ),
        migrations.AddField(
            model_name="proposal",
            name="base_commit",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="proposal",
            name="described",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="proposal",
            name="is_reopened",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="proposal",
            name="is_withdrawn",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="proposal",
            name="not_done",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="proposal",
            name="obstacle",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="proposal",
            name="seen",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="proposal",
            name="warned_json",
            field=models.TextField(default="[]"),
        ),
        migrations.AddField(
            model_name="proposal",
            name="warning",
            field=models.TextField(null=True),
        ),
        migrations.RunPython(describe_existing, migrations.RunPython.noop),
    ]
