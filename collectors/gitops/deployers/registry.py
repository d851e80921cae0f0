"""Every deployer. A new one is a module in this package, and an entry here."""

from collectors.gitops.deployers import applicationset, argocd, config_sync, flux, helmfile, unresolved
from collectors.gitops.deployers.live import LiveDeployer
from collectors.gitops.editor.environments import Deployer

DEPLOYERS: tuple[Deployer, ...] = (
    argocd.Application(),
    applicationset.ApplicationSet(),
    flux.Kustomization(),
    flux.HelmRelease(),
    config_sync.RootSync(),
    config_sync.RepoSync(),
    helmfile.Helmfile(),
    unresolved.Unresolved(),
)
LIVE_DEPLOYERS = {deployer.kind: deployer for deployer in DEPLOYERS if isinstance(deployer, LiveDeployer)}
