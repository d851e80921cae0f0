"""The ways to write manifests. A new one is a module here, and an entry of FORMATS."""

from collectors.gitops.editor.formats import helm_values, kustomize, manifests

# What an earlier one accounts for, a later one does not discover.
FORMATS = (kustomize.FORMAT, helm_values.FORMAT, manifests.FORMAT)
