"""Tables for a terminal."""

from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[str]], *, figures: range) -> list[str]:
    """Returns a line for each row. The columns in `figures` are aligned right."""
    # Only commands print tables, so a server need not load this.
    from prettytable import PrettyTable

    table = PrettyTable(header=False, border=False, padding_width=0, right_padding_width=2)
    table.add_rows([list(row) for row in rows])
    for index, name in enumerate(table.field_names):
        table.align[name] = "r" if index in figures else "l"
    return [line.rstrip() for line in table.get_string().split("\n")]
