"""Recommendation rows as a table for a terminal."""

from collections.abc import Iterable

from collectors.models import Recommendation
from dashboard.ui.columns import aligned
from sizing.patches.yaml_text import one_line
from sizing.quantities import shown
from sizing.values import RESOURCES

_NAMES = ("NAMESPACE", "WORKLOAD", "CONTAINER")
_FIGURES = ("CPU", "TARGET", "MEMORY", "TARGET")


def table(rows: Iterable[Recommendation], *, with_cluster: bool, currency: str | None) -> str:
    names = ["CLUSTER"] * with_cluster + [*_NAMES]
    figures = [*_FIGURES, *([f"SAVING({currency}/MONTH)"] if currency else [])]
    lines = [[*names, *figures, "VERDICT", "CONFIDENCE", "FINDINGS"]]
    for row in rows:
        cells: list[str | None] = [row.cluster.name] if with_cluster else []
        cells += [row.namespace_name, f"{row.slug}/{row.workload_name}", row.container]
        amounts = ((r, getattr(row, f"{r}_{column}")) for r in RESOURCES for column in ("in_force", "target"))
        cells += [None if value is None else shown(resource, value) for resource, value in amounts]
        cells += [None if row.monthly_saving is None else f"{row.monthly_saving:,.2f}"] if currency else []
        cells += [row.verdict or f"({row.state})", row.confidence, row.finding_codes.strip(",")]
        lines.append([one_line(cell or "-") for cell in cells])
    return "".join(f"{line}\n" for line in aligned(lines, figures=range(len(names), len(names) + len(figures))))
