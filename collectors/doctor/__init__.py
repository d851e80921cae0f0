"""Checking access to a cluster, its VPA and its Prometheus, without a database and without changing anything."""
