from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("collectors", "0007_plainer_names")]

    operations = [
        migrations.AddIndex(
            "recommendation",
            models.Index(fields=["team", "manager_tool", "cluster", "namespace_name"], name="rows_by_owner"),
        ),
    ]
