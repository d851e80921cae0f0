"""The --prometheus-… flags, as people type them."""

import click
import pytest

from collectors.options import ClusterConfig
from dashboard.config import prometheus
from dashboard.config.flags import FLAGS

PROD = (("cluster", "=", "prod"),)


def servers(*arguments):
    flags = click.Command("justright", params=list(FLAGS)).make_context("justright", list(arguments)).params
    return prometheus.servers(flags, (ClusterConfig("eu"), ClusterConfig("us")))


@pytest.mark.parametrize(
    "typed",
    [
        "http://p:9090",
        " HTTP://p:9090/ ",
        "'http://p:9090'",
        "http://p:9090/graph?g0.expr=a",
        "eu = http://p:9090/api/v1/",
    ],
)
def test_address_is_read_as_it_is_pasted(typed):
    assert servers("--prometheus-url", typed)["eu"].url == "http://p:9090"


@pytest.mark.parametrize(
    "typed",
    [
        'cluster="prod"',
        "cluster=prod",
        "{cluster='prod'}",
        " cluster = “prod”, ",
        "eu=cluster=prod",
        'eu={cluster="prod"}',
    ],
)
def test_selector_is_read_with_or_without_quotes(typed):
    assert servers("--prometheus-url=auto", "--prometheus-selector", typed)["eu"].selector == PROD


def test_value_for_one_cluster_goes_before_the_general_one_also_in_the_environment(monkeypatch):
    monkeypatch.setenv("JUSTRIGHT_PROMETHEUS_URL", "auto,us=https://p/select/0/prometheus?tenant=a")
    monkeypatch.setenv("JUSTRIGHT_PROMETHEUS_SELECTOR", 'us=cluster="a,\\"b",env=~"p.*"\ncluster=prod\n')
    monkeypatch.setenv("JUSTRIGHT_PROMETHEUS_HEADER", "A: 1, 2\r\nB: 3")
    eu, us = servers().values()
    assert (eu.url, eu.selector, eu.headers) == ("auto", PROD, (("A", "1, 2"), ("B", "3")))
    assert us.url == "https://p/select/0/prometheus?tenant=a"
    assert us.selector == (("cluster", "=", 'a,"b'), ("env", "=~", "p.*"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--prometheus-url=prometheus:9090"], "starts with http://"),
        (["--prometheus-url=http://bob:s3cret/x@p"], "write / as %2F"),
        (["--prometheus-url=http://bob:s3cret@p:port"], "starts with http://"),
        (["--prometheus-url=service://prometheus"], "like service://monitoring/prometheus:9090"),
        (["--prometheus-url=service://a/b:1/../../../secrets"], "like service://"),
        (["--prometheus-url=asia=auto"], "eu and us"),
        (["--prometheus-url=http://a", "--prometheus-url=http://b"], "several addresses"),
        (["--prometheus-header=Bearer s3cret"], "X-Scope-OrgID: team"),
        (["--prometheus-header=A: s3cret\nB: 2"], "on one line"),
        (["--prometheus-url=auto", "--prometheus-header=Authorization: s3cret"], "does not pass a login on"),
        (["--prometheus-url=http://a:s3cret@p", "--prometheus-header=Authorization: s3cret"], "one login"),
        (["--prometheus-selector=prod"], "not a list of labels"),
        (["--prometheus-selector=a=1} or up{"], "not a list of labels"),
        (["--prometheus-token-file=/no/such/file"], "does not exist"),
    ],
)
def test_bad_value_names_its_cause_and_no_secret(arguments, cause):
    with pytest.raises(click.UsageError) as raised:
        servers(*arguments)
    assert (cause in raised.value.format_message(), "s3cret" in raised.value.format_message()) == (True, False)
