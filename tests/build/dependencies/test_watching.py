"""`dev` and the lock."""

import subprocess
from itertools import takewhile

from tests.build.dependencies.wheels import write_wheel
from tests.support import HMAPDEV, hmapdev


def test_dev_reloads_for_an_update_but_not_for_the_lock_that_it_wrote(wheels, needing):
    write_wheel(wheels, "a")
    root = needing("a")
    with (root / "plugin.py").open("a") as source:
        source.write("\nimport a, sys\nprint('has', a.VERSION, file=sys.stderr)\n")
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([HMAPDEV, "dev", root], text=True, **pipes) as dev:

        def until(text):
            return "".join(takewhile(lambda line: text not in line, dev.stderr))

        until("ready in")
        write_wheel(wheels, "a", "2.0")
        hmapdev("update", cwd=root)
        meanwhile = until("has 2.0")
        assert dev.poll() is None
        dev.terminate()
    assert "ready in" not in meanwhile
