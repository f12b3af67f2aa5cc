"""The pytest plugin."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from hmapdev.testing.harness import Harness
    from hmapdev.workbench.project_imports import ProjectImports

_MANIFESTS = ("plg.json", "plugin.json", "_manifest.json")


def _project_above(path: Path, manifests: tuple[str, ...] = _MANIFESTS) -> Path | None:
    for folder in (path, *path.parents):
        if any(os.path.isfile(folder / name) for name in manifests):
            return folder
    return None


def _project_of(test_file: Path) -> Path:
    # Any Python project has that file, so it counts only for a test that asks for its plugin.
    return _project_above(test_file, (*_MANIFESTS, "pyproject.toml")) or pytest.fail(
        f"{test_file} is not inside a plugin project; use start_plugin(PATH)"
    )


class _ImportsByProject:
    """Gives each file that pytest collects or runs the imports of the project that it is in."""

    def __init__(self) -> None:
        self._known: dict[Path | None, ProjectImports | None] = {None: None}
        self._entered: ProjectImports | None = None

    def switch_to(self, path: Path) -> None:
        root = _project_above(path)
        if root and root not in self._known:
            self.pytest_unconfigure()
            self._known[root] = _load_imports(root)
        if self._known[root] is not self._entered:
            self.pytest_unconfigure()
            self._entered = self._known[root]
            if self._entered:
                self._entered.enter()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        self.switch_to(collector.path)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        self.switch_to(item.path)

    def pytest_unconfigure(self) -> None:
        if self._entered:
            self._entered.leave()
            self._entered = None


def _load_imports(root: Path) -> "ProjectImports | None":
    from hmapdev.base.errors import HmapError
    from hmapdev.workbench.project_imports import imports_of

    def warn(text: str) -> None:
        warnings.warn(pytest.PytestWarning(f"{root}: {text}"), stacklevel=1)

    try:
        return imports_of(root, warn)
    except HmapError as error:
        warn(f"its packages cannot be imported: {error}")
        return None


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A project's conftest.py is loaded before anything is collected."""
    imports = _ImportsByProject()
    early_config.pluginmanager.register(imports)
    named = early_config.known_args_namespace.file_or_dir or [""]
    imports.switch_to((early_config.invocation_params.dir / named[0].partition("::")[0]).resolve())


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
