"""Loads the facts behind each workload's advice, for a sync and for the commands alike."""
