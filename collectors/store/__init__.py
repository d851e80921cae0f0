"""Turning what was read into advice, and keeping it in the database with its history."""
