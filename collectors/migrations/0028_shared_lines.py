from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("collectors", "0027_waiting_proposals")]

    operations = [
        migrations.AddField("proposal", "rights_json", models.TextField(default="{}")),
        migrations.AddField("proposal", "pushed_rights_json", models.TextField(default="{}")),
        migrations.AddField("proposal", "claimed_json", models.TextField(default="[]")),
    ]
