from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("collectors", "0026_proof_of_proposals"),
    ]

    operations = [
        migrations.AlterField(
            model_name="proposal",
            name="state",
            field=models.TextField(
                choices=[
                    ("waiting", "Waiting"),
                    ("queued", "Queued"),
                    ("ready", "Ready"),
                    ("open", "Open"),
                    ("merged", "Merged"),
                    ("closed", "Closed"),
                    ("empty", "Empty"),
                    ("failed", "Failed"),
                ],
                default="queued",
            ),
        ),
    ]
