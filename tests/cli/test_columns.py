from dashboard.ui.columns import aligned


def test_columns_line_up_also_with_wide_characters():
    rows = [["TEAM", "CPU", "NOTE"], ["小売", "1,000m", ""], ["search", "007", "a"]]
    assert aligned(rows, figures=range(1, 2)) == ["TEAM       CPU  NOTE", "小売    1,000m", "search     007  a"]
