"""What the measures have to work with on one database. A cluster is started when a measure first needs it."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import click

from benchmarks.cluster import Cluster, Shape, loaded
from benchmarks.installation import Installation
from tests.support.servers import Postgres


class Run(ExitStack):
    def __init__(
        self,
        shape: Shape,
        keep: Path | None,
        release_folder: Callable[[], Path],
        postgres: Postgres | None,
        krr: Path | None,
    ) -> None:
        super().__init__()
        self.keep, self.krr = keep, krr
        self._shape, self._postgres = shape, postgres
        self._release_folder = release_folder
        self._clusters: dict[Shape, Cluster] = {}
        self._servers = self.enter_context(ExitStack())

    @cached_property
    def large(self) -> Installation:
        return self.install(self._shape)

    @cached_property
    def tenth(self) -> Installation:
        return self.install(Shape(self._shape.namespaces // 10, self._shape.each))

    @cached_property
    def release(self) -> Installation:
        return self.install(self._shape, release=True)

    def install(self, shape: Shape, *, release: bool = False) -> Installation:
        """With an empty database."""
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="justright-bench-")))
        database_url = self._postgres and self._postgres.create_database()
        return Installation(self._cluster_of(shape), folder, database_url, self._release_folder() if release else None)

    def stop_clusters(self) -> None:
        """Frees their memory. The installations on them can then only serve pages."""
        self._servers.close()
        self._clusters.clear()

    def _cluster_of(self, shape: Shape) -> Cluster:
        if shape not in self._clusters:
            click.echo(f"Starting a cluster of {shape.namespaces:,} × {shape.each:,} workloads", err=True)
            self._clusters[shape] = self._servers.enter_context(loaded(shape, self.keep))
        return self._clusters[shape]
