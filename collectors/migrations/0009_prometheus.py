import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('collectors', '0008_rows_by_owner'),
    ]

    operations = [
        migrations.CreateModel(
            name='PrometheusStatus',
            fields=[
                ('cluster', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='collectors.cluster')),
                ('address', models.TextField(default='')),
                ('read_at', models.DateTimeField(null=True)),
                ('problems_json', models.TextField(default='[]')),
            ],
        ),
        migrations.AddField(
            model_name='recommendation',
            name='cpu_peak',
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name='recommendation',
            name='memory_peak',
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name='recommendation',
            name='source',
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name='workload',
            name='uses_prometheus',
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.CreateModel(
            name='UsageHistory',
            fields=[
                ('workload_key', models.TextField(primary_key=True, serialize=False)),
                ('namespace', models.TextField()),
                ('origin', models.TextField()),
                ('read_on', models.DateField()),
                ('last_sample', models.DateTimeField(null=True)),
                ('summary_json', models.TextField()),
                ('state', models.BinaryField()),
                ('cluster', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='collectors.cluster')),
            ],
            options={
                'indexes': [models.Index(fields=['cluster', 'namespace'], name='histories_by_namespace')],
            },
        ),
    ]
