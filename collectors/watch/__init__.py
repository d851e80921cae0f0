"""Following a cluster, so that a change is synced within seconds and a quiet cluster is hardly read at all."""
