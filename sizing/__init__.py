"""The rules of right-sizing, as pure functions on frozen values: no Django, no cluster, no I/O, no clock."""
