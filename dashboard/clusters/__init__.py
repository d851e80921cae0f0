"""Each cluster's state and problems: the Health page, its API and its metrics."""
