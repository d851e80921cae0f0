"""The advice: the overview, the tables of containers, a workload's page, and their API, exports and metrics."""
