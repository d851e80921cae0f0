"""The demo: a sample cluster in memory, which the ordinary sync reads, and a made-up past for it."""
