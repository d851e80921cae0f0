"""What the measures have to work with on one database. A cluster is started when a measure first needs it."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from benchmarks.cluster import Cluster, Shape
from benchmarks.installation import Installation
from tests.support.servers import Postgres


class Run(ExitStack):
    def __init__(
        self,
        shape: Shape,
        cluster_of: Callable[[Shape], Cluster],
        release_folder: Callable[[], Path],
        postgres: Postgres | None,
    ) -> None:
        super().__init__()
        self._shape, self._cluster_of, self._postgres = shape, cluster_of, postgres
        self._release_folder = release_folder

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
