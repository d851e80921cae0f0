"""The evidence on a workload's page."""
