"""The only code that talks to a cluster, and the models that it fills."""
