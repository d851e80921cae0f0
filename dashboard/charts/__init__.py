"""Charts as SVG. X positions are in percent and text keeps its size, so one drawing serves every width."""

from dashboard.charts.totals import totals_chart

__all__ = ["totals_chart"]
