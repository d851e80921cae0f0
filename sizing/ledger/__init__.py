"""What became of each resize, and what it saved."""
