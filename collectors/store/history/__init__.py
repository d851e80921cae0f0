"""Recommendations and totals over time: recording them, thinning them, and reading them back."""
