"""Plain HTTP to a Justright that a test has started."""

import urllib3

_pool = urllib3.PoolManager(retries=False, timeout=30)


def call(process, method, path, json=None, **headers):
    return _pool.request(method, process.url + path, json=json, headers=headers or None, redirect=False)


def api(process, path, **headers):
    """The decoded answer to a GET, or None while there is none."""
    response = call(process, "GET", f"/api/v1/{path}", **headers)
    return response.json() if response.status == 200 else None
