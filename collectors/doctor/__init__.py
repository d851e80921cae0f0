"""Checking access to a cluster, its VPA installation and its Prometheus, without a database and without changing anything."""
