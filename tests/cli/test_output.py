import sys
from types import SimpleNamespace

from hmapdev.cli import output


def test_a_line_is_written_whole_so_that_the_log_cannot_split_it(monkeypatch):
    writes = []
    stream = SimpleNamespace(write=writes.append, flush=lambda: None, isatty=lambda: False)
    monkeypatch.setattr(sys, "stderr", stream)
    output.note("a link")
    output.error("it broke", "Mend it.")
    assert [text for text in writes if text] == ["a link\n", "error: it broke\n  Mend it.\n"]
