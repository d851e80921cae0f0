"""Quantities as clusters hold them, and as people type them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizing import quantities
from sizing.quantities import GI, MI
from sizing.values import InvalidValue


@pytest.mark.parametrize(
    ("resource", "text", "amount"),
    [
        ("memory", "1300Mi", 1300 * MI),
        ("memory", "263M", 263_000_000),
        ("memory", "272063528960m", 272_063_529),
        ("memory", "0.2Gi", 214_748_365),
        ("memory", "131072k", 131_072_000),
        ("memory", 268435456, 256 * MI),
        ("memory", "1e3", 1000),
        ("memory", "100T", 10**14),
        ("cpu", "100G", 10**14),
        ("cpu", 0.5, 500),
        ("cpu", "1500001n", 2),
    ],
)
def test_quantity_is_read_exactly(resource, text, amount):
    assert quantities.amount(resource, text) == amount


@pytest.mark.parametrize("text", ["inf", "1_0", "1K", "", "Mi", "1e99999", "-1", "٣", True])
def test_what_the_api_server_refuses_is_no_amount(text):
    assert quantities.amount("memory", text) is None


@given(st.sampled_from(["cpu", "memory"]), st.integers(0, quantities.LARGEST))
def test_written_amount_reads_back_the_same(resource, amount):
    assert quantities.amount(resource, quantities.exact_text(resource, amount)) == amount


def test_amounts_are_shown_in_one_unit():
    shown = [quantities.shown("memory", n) for n in (272_063_529, 263_000_000, 256 * MI, 2 * GI)]
    assert shown == ["259.5Mi", "250.8Mi", "256Mi", "2,048Mi"]


def test_millibytes_are_odd():
    assert quantities.oddity("memory", "300m") == "300m is 0.3 bytes; 300Mi was probably meant"
    assert quantities.oddity("memory", "272063528960m") is None


@pytest.mark.parametrize(
    ("resource", "text", "meant"),
    [
        ("memory", "512mi", "512Mi"),
        ("memory", " 1 Gi ", "1Gi"),
        ("memory", "1\u00a0GiB", "1Gi"),
        ("memory", "1G", "1G"),
        ("memory", 0, "0"),
        ("cpu", "500 m", "500m"),
        ("cpu", "2 cores", "2"),
        ("cpu", 0.5, "0.5"),
    ],
)
def test_typed_amount_is_read_as_meant(resource, text, meant):
    assert quantities.typed(resource, text) == meant


@pytest.mark.parametrize(
    ("resource", "text", "hint"),
    [
        ("memory", "1GB", "write 1Gi for powers of 1024, or 1G"),
        ("memory", "512m", "512Mi was probably meant"),
        ("memory", "512", "512Mi was probably meant"),
        ("memory", "0.1Gi", "write 103Mi"),
        ("memory", "9Ei", "above the limit"),
        ("cpu", "0,5", "write 0.5"),
        ("cpu", "1,000m", "write 1000m"),
        ("cpu", "500M", "write 500m"),
        ("cpu", "0.0001", "write 1m"),
        ("cpu", "-1", "like 500m"),
        ("cpu", "lots", "like 500m"),
    ],
)
def test_doubtful_amount_is_refused_with_the_right_spelling(resource, text, hint):
    with pytest.raises(InvalidValue, match=hint):
        quantities.typed(resource, text)
