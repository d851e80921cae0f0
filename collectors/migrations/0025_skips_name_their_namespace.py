import json
from typing import Any

from django.db import migrations


def add_namespace(apps: Any, schema_editor: Any) -> None:
    proposals = apps.get_model("collectors", "Proposal").objects
    for pk, namespace, text in list(proposals.exclude(skipped_json="[]").values_list("pk", "namespace", "skipped_json")):
        skips = [{"namespace": namespace, **skip} for skip in json.loads(text)]
        proposals.filter(pk=pk).update(skipped_json=json.dumps(skips))


class Migration(migrations.Migration):
    dependencies = [("collectors", "0024_plain_workload_changes")]

    operations = [migrations.RunPython(add_namespace, migrations.RunPython.noop)]
