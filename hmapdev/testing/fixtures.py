"""The pytest plugin."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from hmapdev.testing.harness import Harness

_MANIFESTS = ("plg.json", "plugin.json", "_manifest.json")


def _project_of(test_file: Path) -> Path:
    for folder in test_file.parents:
        if any((folder / name).is_file() for name in _MANIFESTS):
            return folder
    pytest.fail(f"{test_file} is not inside a plugin project; use start_plugin(PATH)")


@pytest.fixture
def start_plugin(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[..., "Harness"]]:
    """Takes the arguments of `Harness`. With no plugin named, starts the test's own project."""
    from hmapdev.testing.harness import Harness

    with ExitStack() as running:

        def start(*plugins: Path | str, **options: Any) -> Harness:
            chosen = plugins or [_project_of(request.path)]
            allow = [tmp_path_factory.getbasetemp(), *options.pop("allow", ())]
            return running.enter_context(Harness(*chosen, allow=allow, **options))

        yield start


@pytest.fixture
def plugin(start_plugin: Callable[..., "Harness"]) -> "Harness":
    """The project that holds the test, built and running."""
    return start_plugin()
