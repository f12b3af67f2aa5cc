"""What a short command sets going on another core, before it imports the runtime."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from hmapdev.base import forks
from hmapdev.families.built import LocalBuild


def build(project: Path, outdir: Path) -> LocalBuild:
    from hmapdev.families.local import build_for_host

    return build_for_host(project, outdir)


@contextmanager
def building(plugin: Path) -> Iterator[dict[Path, Callable[[], LocalBuild]]]:
    """Begin to build `plugin` if it is a project. Yields `Workbench.begun_builds`."""
    if not plugin.is_dir():
        yield {}
        return
    with (
        TemporaryDirectory("-hmapdev") as outdir,
        forks.begun(partial(build, plugin, Path(outdir))) as result,
    ):
        yield {plugin: result}
