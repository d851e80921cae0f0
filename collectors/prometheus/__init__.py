"""Usage history from a Prometheus, or from a store with its API. Only `stored` needs the database."""
