"""A chart is rendered for the version and the APIs that the real API server has."""

from collectors.gitops import surveying
from tests.support.programs import KUBERNETES


def test_survey_has_each_clusters_version_and_apis(app, kube):
    capabilities = surveying.fleet_of("https://git.example.com/platform/deploy.git").common_to(["test"])
    assert ".".join(map(str, capabilities.version[:2])) == KUBERNETES
    assert {"autoscaling/v1", "autoscaling/v2"} <= set(capabilities.api_versions)
