"""The savings report as CSV, as Markdown, and for a terminal."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from operator import itemgetter
from typing import NamedTuple

from django.conf import settings

from collectors.ledger.savings import Amount, Savings
from collectors.models import Resize
from dashboard.formats import spreadsheet
from dashboard.formats.files import MARKDOWN, File
from dashboard.ledger.filters import NAMES, file_stem
from dashboard.ledger.report import KINDS, SavingsReport, evidence_of, held_back_of, state_of
from dashboard.ui.columns import aligned
from dashboard.ui.dates import days_ago, written
from dashboard.ui.wording import figure, money
from sizing.ledger.resizes import described
from sizing.patches import markdown
from sizing.patches.yaml_text import one_line

MOST_REGRESSIONS = 50
RATE = "Money is a monthly rate, not a sum over the period. It is saved only when the cluster can drop nodes."


class _Table(NamedTuple):
    title: str
    heads: Sequence[str]
    rows: Sequence[Sequence[str]]
    figures_from: int = 1


def csv_file(report: SavingsReport) -> File:
    """The last line has the total."""
    total = _record(report, report.total) | {"name": "Total", "is_total": True}
    records = [*(_record(report, row) for row in report.rows), total]
    text = "".join(spreadsheet.table(records, {title: itemgetter(title) for title in total}))
    return File(f"{_file_stem(report)}.csv", "text/csv", text)


def markdown_file(report: SavingsReport) -> File:
    parts = [f"# Savings from {_period(report)}", " ".join(_remarks(report, markdown.code))]
    for title, heads, rows, figures_from in _tables(report, markdown.code, markdown.text):
        parts += [f"## {title}", markdown.table(heads, rows, figures_from=figures_from)]
    return File(f"{_file_stem(report)}.md", MARKDOWN, "\n\n".join(parts) + "\n")


def terminal_text(report: SavingsReport) -> str:
    lines = [f"Savings from {_period(report)}", *_remarks(report, one_line)]
    for title, heads, rows, figures_from in _tables(report, one_line, one_line):
        table = [[head.upper() for head in heads], *rows]
        lines += ["", title, *(f"  {line}" for line in aligned(table, figures=range(figures_from, len(heads))))]
    return "\n".join(lines) + "\n"


def _file_stem(report: SavingsReport) -> str:
    return f"{file_stem('savings', report.filters.values())}-by-{report.group_by}"


def _record(report: SavingsReport, row: Savings) -> dict[str, object]:
    # A row that sums several clusters, namespaces or teams names those that the report is limited to.
    names = {kind: getattr(row, kind) or ", ".join(report.filters.get(kind, ())) for kind in NAMES}
    record: dict[str, object] = {
        "name": getattr(row, report.group_by),
        "cluster": names["cluster"],
        "since": report.start,
        "currency": settings.JUSTRIGHT.prices.currency,
        "regressions": row.regressions,
        "held_back_by": " ".join(held.code for held in held_back_of(row)),
    }
    amounts = {
        **{name: getattr(row, name) for name in ("realised", "proposed", "available", "reverted")},
        "held_back": row.all_held_back,
        "requested_at_start": row.requested_at_start,
        **{f"changes_{cause}": amount for cause, amount in row.changes.items()},
        "requested": row.requested,
    }
    for name, amount in amounts.items():
        record[f"{name}_cpu_millicores"] = round(amount.cpu)
        record[f"{name}_memory_bytes"] = round(amount.memory)
        record[f"{name}_monthly"] = amount.monthly if settings.SITE.enable_cost else None
    return record | {"namespace": names["namespace"], "team": names["team"], "is_total": False}


def _period(report: SavingsReport) -> str:
    return f"{written(report.start)} to {written(days_ago(0))}"


def _remarks(report: SavingsReport, name: Callable[[str], str]) -> Iterator[str]:
    for kind, names in ({"cluster": list(report.clusters.values())} | report.filters).items():
        if names:
            yield f"{kind.capitalize()}: {', '.join(map(name, names))}."
    if not report.rows:
        yield "Nothing has been counted. Only workloads that are opted in or have a VPA count."
        return
    if report.start > report.since:
        yield "The ledger has nothing earlier."
    if settings.SITE.enable_cost:
        yield RATE


def _tables(report: SavingsReport, name: Callable[[str], str], sentence: Callable[[str], str]) -> Iterator[_Table]:
    """`name` and `sentence` escape text that came from a cluster."""
    if not report.rows:
        return
    total = report.total
    heads = ["Cores", "GiB", *["A month"] * settings.SITE.enable_cost]
    yield _Table("In all", ["Saving", *heads], [[KINDS[kind], *_figures(getattr(total, kind))] for kind in KINDS])
    yield _by_group(report, name)
    if report.by_day:
        yield _Table("Realised over time", ["Up to and including", *heads], _by_month(report))
    if report.held_back:
        reasons = [[held.name, *_figures(held.amount)] for held in report.held_back]
        yield _Table("Held back", ["Reason", *heads], reasons)
    changes = [
        ["Requested at the start", *_figures(total.requested_at_start)],
        *([cause, *_figures(amount, signed=True)] for cause, amount in report.changes),
        ["Requested now", *_figures(total.requested)],
    ]
    yield _Table("What changed the requests", ["Cause", *heads], changes)
    if regressions := report.regressions(MOST_REGRESSIONS):
        shown = f"{len(regressions)} of " if total.regressions > len(regressions) else ""
        rows = [_regression(report, resize, name, sentence) for resize in regressions]
        yield _Table(
            f"Regressions: {shown}{total.regressions:,}", ["Day", "Container", "State", "What happened"], rows, 4
        )


def _by_group(report: SavingsReport, name: Callable[[str], str]) -> _Table:
    units = ["GiB", *["A month"] * settings.SITE.enable_cost]
    heads = [head for kind in report.kinds.values() for head in (f"{kind} cores", *units)]
    rows = [
        [
            name(report.label(row)),
            *(cell for kind in report.kinds for cell in _figures(getattr(row, kind))),
            f"{row.regressions:,}",
        ]
        for row in report.rows
    ]
    return _Table(f"By {report.group_by}", [report.group_by.capitalize(), *heads, "Regressions"], rows)


def _by_month(report: SavingsReport) -> list[list[str]]:
    """Has only the months in which something was realised."""
    sums = {f"{day:%B %Y}": sofar for day, sofar in zip(report.by_day, accumulate(report.by_day.values()), strict=True)}
    return [[month, *_figures(amount)] for month, amount in sums.items()]


def _regression(
    report: SavingsReport, resize: Resize, name: Callable[[str], str], sentence: Callable[[str], str]
) -> list[str]:
    cluster = f"{report.clusters[resize.cluster_id]}/" if len(report.clusters) > 1 else ""
    change = described(resize.details.reverts_to, resize.details.after)
    return [
        f"{resize.regressed_at:%Y-%m-%d}",
        name(f"{cluster}{resize.namespace}/{resize.workload} {resize.container}".strip()),
        state_of(resize),
        f"After {change}: {sentence(evidence_of(resize))}",
    ]


def _figures(amount: Amount, *, signed: bool = False) -> list[str]:
    figures = [figure(amount.cpu, "cpu", signed=signed), figure(amount.memory, "memory", signed=signed)]
    if settings.SITE.enable_cost:
        figures.append(money(amount.monthly, settings.JUSTRIGHT.prices.currency, signed=signed))
    return figures
