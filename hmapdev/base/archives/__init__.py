"""The one reader of ZIP and tar archives that nobody has vouched for.

Opening an archive checks its whole listing, so a refusal comes before anything is written.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hmapdev.base.archives.members import Archive


@contextmanager
def open_archive(
    path: Path, *, encoding: str | None = "utf-8", tidy: bool = True, keep_links: bool = False
) -> Iterator[Archive]:
    """Open a ZIP or tar archive, whichever its content is.

    `encoding` is for ZIP names that do not declare one. None means UTF-8, unless they read as
    nonsense in it. With `tidy`, backslashes and `./` in names are repaired; without, the archive
    must be a ZIP with names that need no repair. A link is refused, unless `keep_links` is set.
    """
    with path.open("rb") as file:
        if not tidy or file.peek(2).startswith(b"PK"):
            from hmapdev.base.archives.zips import ZipArchive

            yield ZipArchive(path, file, encoding, tidy=tidy, keep_links=keep_links)
        else:
            from hmapdev.base.archives.tars import TarArchive

            yield TarArchive(path, file, keep_links=keep_links)
