"""/metrics, for Prometheus. It is read from the database alone, so every process gives the same answer."""
