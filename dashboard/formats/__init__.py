"""How every feature writes a download, a CSV file and its metrics."""
