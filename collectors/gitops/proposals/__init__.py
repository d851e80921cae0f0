"""The server's proposals: from a request to a pull request, and on to the rollout."""
