"""Advice as files for Git: a patch, a Kustomize component, Helm values. No stored advice depends on these."""
