import errno
import resource
import subprocess
import sys


def test_a_write_that_is_cut_short_fails_and_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_bytes(b"old")
    code = """
import pathlib, sys
from hmapdev.base.files import replacing
try:
    with replacing(pathlib.Path("a")) as file:
        file.writelines([bytes(600), bytes(600)])
except OSError as error:
    sys.exit(error.errno)
"""

    def limit_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    done = subprocess.run([sys.executable, "-B", "-c", code], cwd=tmp_path, preexec_fn=limit_size)
    assert done.returncode == errno.EFBIG
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
