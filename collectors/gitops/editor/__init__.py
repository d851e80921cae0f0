"""Editing a checkout, and proving each edit by rendering. It needs no database and no cluster."""
