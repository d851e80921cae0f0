"""What the API routes of every feature are built from."""
