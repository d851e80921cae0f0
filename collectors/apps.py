from importlib import import_module

from django.apps import AppConfig


class CollectorsConfig(AppConfig):
    name = "collectors"

    def ready(self) -> None:
        # Each of these registers its kinds of job.
        for feature in ("sync", "watch", "notify", "gitops.proposals"):
            import_module(f"collectors.{feature}.jobs")
        import_module("collectors.ledger.maintenance")
