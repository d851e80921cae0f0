"""The tools that deploy files from Git: what their objects say in a checkout, and in a cluster."""
