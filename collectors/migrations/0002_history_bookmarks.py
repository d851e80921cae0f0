import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('collectors', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Bookmark',
            fields=[
                ('namespace', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to='collectors.namespace')),
                ('revision', models.BigIntegerField()),
                ('day', models.DateField()),
                ('due', models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name='Pruned',
            fields=[
                ('cluster', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='collectors.cluster')),
                ('day', models.DateField()),
            ],
        ),
        migrations.AddIndex(
            model_name='historypoint',
            index=models.Index(fields=['cluster', 'at'], name='points_by_age'),
        ),
    ]
