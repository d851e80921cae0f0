"""Checking access to a cluster, and its VPA installation, without a database and without changing anything."""
