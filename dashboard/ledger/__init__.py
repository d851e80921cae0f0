"""Resizes, savings and node pools: their pages, API, downloads and metrics."""
