from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("collectors", "0018_modes_in_force"),
    ]

    operations = [
        migrations.AddField(
            model_name="cluster",
            name="server_options_json",
            field=models.TextField(default="null"),
        ),
    ]
