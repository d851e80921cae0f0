"""The proposals' pages, API and metrics."""
