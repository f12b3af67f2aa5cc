import errno
import random
import resource
import subprocess
import sys

from hmapdev.base.files import replacing, write_pieces


def test_pieces_are_written_whole_and_in_order(tmp_path):
    chance = random.Random(7)
    pieces = [chance.randbytes(chance.randrange(50)) for _ in range(5000)]
    with replacing(tmp_path / "a") as file:
        file.write(b"head")
        write_pieces(file, [memoryview(piece) for piece in pieces])
    assert (tmp_path / "a").read_bytes() == b"head" + b"".join(pieces)


def test_a_write_that_is_cut_short_fails_and_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_bytes(b"old")
    code = """
import pathlib, sys
from hmapdev.base.files import replacing, write_pieces
try:
    with replacing(pathlib.Path("a")) as file:
        write_pieces(file, [bytes(600), bytes(600)])
except OSError as error:
    sys.exit(error.errno)
"""

    def limit_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    done = subprocess.run([sys.executable, "-B", "-c", code], cwd=tmp_path, preexec_fn=limit_size)
    assert done.returncode == errno.EFBIG
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
