"""Measurements that take too long for the tests. docs/performance.md gives their method and figures."""
