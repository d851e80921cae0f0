from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("collectors", "0025_skips_name_their_namespace")]

    operations = [migrations.AddField("proposal", "proof", models.TextField(null=True))]
