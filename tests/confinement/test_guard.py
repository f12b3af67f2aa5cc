import os

import pytest

from hmapdev.confinement.spawning import is_guarded
from tests.plugins import Service, project
from tests.support import write_tree

pytestmark = pytest.mark.skipif(not is_guarded(), reason="needs Landlock and seccomp")

CURIOUS = """
    import ctypes, errno, fcntl, resource, shutil, signal, subprocess, tempfile
    libc = ctypes.CDLL(None, use_errno=True)
    def c(function, *arguments):
        if getattr(libc, function)(*arguments) < 0:
            raise OSError(ctypes.get_errno(), function)
    @plugin.tool
    def run(code: str, subject):
        try:
            return {"value": eval(code, globals() | {"it": subject})}
        except OSError as error:
            return {"value": errno.errorcode[error.errno]}
"""
FOLDER = "os.open(os.path.dirname(it), os.O_PATH)"
# Each changes the file `it`, and something that `looks` shows.
CHANGES = [
    "os.chmod(it, 0o666)",
    "os.chmod(os.open(it, os.O_RDONLY), 0o640)",
    f"os.chmod(os.path.basename(it), 0o660, dir_fd={FOLDER})",
    "c('lchmod', it.encode(), 0o604)",
    "os.chmod(f'/dev/fd/{os.open(it, os.O_PATH)}', 0o606)",
    "[os.symlink(it, link := tempfile.mktemp()), os.chmod(link, 0o700)]",
    "os.chown(it, os.getuid(), -1)",
    "os.utime(it, ns=(1, 2))",
    "os.utime(os.open(it, os.O_RDONLY), (3, 4))",
    "os.utime(it)",
    "os.utime(it, (5, 6), follow_symlinks=False)",
    "os.setxattr(it, 'user.a', b'1')",
    "os.setxattr(os.open(it, os.O_RDONLY), 'user.b', b'')",
    "os.removexattr(it, 'user.old')",
    "os.truncate(it, 2)",
    "os.open(it, os.O_WRONLY | os.O_TRUNC)",
]
OLD_LINUX = "landlock.version = lambda: 2"


def looks(path):
    status = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_mode, status.st_mtime_ns, status.st_size, attributes


def start(host):
    plugins = [project(host.folder, name, CURIOUS) for name in "ab"]
    lent = write_tree(host.folder / "lent", {"book": "text"})
    config = f'{{"sandbox": {{"a": {{"read": ["{lent}"]}}}}}}'
    return Service(write_tree(host.folder / "home", {"config.json": config}), *plugins)


def run(service, code, subject=None, name="a"):
    subject = str(subject) if isinstance(subject, os.PathLike) else subject
    return service.call(f"{name}_run", code=code, subject=subject)["value"]


@pytest.mark.parametrize(("cold", "linux"), [("", ""), ("1", ""), ("", OLD_LINUX)])
def test_it_changes_only_what_it_may_write(host, monkeypatch, cold, linux):
    monkeypatch.setenv("HMAPDEV_COLD_START", cold)
    host.pretend(linux)
    with start(host) as service:
        home = service.home
        others = [home, home / "secrets.json", home / "packages", home / "plugins/b/plugin.py"]
        others += [(home / "plugins/a/.hmap/sdk/launch.py").resolve(), host.folder / "lent/book"]
        for path in others:
            before = path.stat()
            for code in [*CHANGES, "os.open(it, os.O_RDONLY | os.O_TRUNC)"]:
                assert run(service, code, path) in ("EACCES", "EISDIR"), (path, code)
            assert (path.stat().st_ctime_ns, path.stat().st_mode) == (
                before.st_ctime_ns,
                before.st_mode,
            )
        own = home / "data/a/笔记"
        run(service, "[open(it, 'w').write('text'), os.setxattr(it, 'user.old', b'')]", own)
        for code in CHANGES:
            if "chown" in code:
                own.chmod(0o4700)  # A chown shows by clearing this bit.
            before = looks(own)
            run(service, code, own)
            assert looks(own) != before, code
        assert looks(own)[3] == {"user.a": b"1", "user.b": b""}
        assert run(service, CHANGES[0], own, "b") == "EACCES"


def test_its_own_copies_links_flags_and_mistakes_are_as_ever(host):
    with start(host) as service:
        book, folder = host.folder / "lent/book", service.home / "plugins/a"
        book.chmod(0o750)
        os.utime(book, (1, 2))
        run(service, "shutil.copy2(it, 'copy')", book)
        assert run(service, "subprocess.call(['cp', '-p', it, 'by cp'])", book) == 0
        assert looks(folder / "copy") == looks(folder / "by cp") == looks(book)
        run(service, "os.chmod(it, 0o6755)", "by cp")
        assert (folder / "by cp").stat().st_mode & 0o7777 == 0o755
        run(
            service,
            "[os.symlink(it, 'link'), os.utime('link', (7, 8), follow_symlinks=False)]",
            book,
        )
        assert ((folder / "link").lstat().st_mtime, book.stat().st_mtime) == (8, 2)

        get, no_dump = "fcntl.ioctl(os.open(it, 0), 0x80086601, bytes(4))[0] & 64", 64
        flags = "fcntl.ioctl(os.open(it, 0), 0x80086601, bytes(4))"
        put = f"len(fcntl.ioctl(os.open(it, 0), 0x40086602, bytes([64]) + {flags}[1:]))"
        assert (run(service, put, book), run(service, get, book)) == ("EACCES", 0)
        assert (run(service, put, "copy"), run(service, get, "copy")) == (4, no_dump)

        for code, outcome in {
            "os.chmod('gone', 0)": "ENOENT",
            "os.chmod('', 0)": "ENOENT",
            "os.chmod(999, 0)": "EBADF",
            "os.chmod('x' * 5000, 0)": "ENAMETOOLONG",
            "c('chmod', None, 0)": "EFAULT",
            "os.chown('copy', 12345, -1)": "EPERM",
            "os.chmod(libc.memfd_create(b'a', 0), 0o600)": None,
            "os.chmod(os.pipe()[0], 0o600)": None,
        }.items():
            assert run(service, code) == outcome, code


@pytest.mark.parametrize("linux", ["", OLD_LINUX])
def test_it_acts_on_its_own_processes_and_on_no_other(host, linux):
    host.pretend(linux)
    with start(host) as service:
        neighbour = run(service, "os.getpid()", name="b")
        child = run(service, "subprocess.Popen(['sleep', '600'], start_new_session=True).pid")
        for code in (
            "os.setpriority(os.PRIO_PROCESS, it, 19)",
            "os.sched_setaffinity(it, os.sched_getaffinity(0))",
            "os.sched_setscheduler(it, os.SCHED_BATCH, os.sched_param(0))",
            "resource.prlimit(it, resource.RLIMIT_CORE, (0, 0)) and None",
            "os.kill(it, signal.SIGCONT)",
        ):
            assert (run(service, code, neighbour), run(service, code, child)) == ("EPERM", None)
        assert os.getpriority(os.PRIO_PROCESS, child) == 19
        assert (
            run(service, "os.setpriority(os.PRIO_PGRP, os.getpgid(it), 19)", neighbour) == "EPERM"
        )
        run(service, "os.killpg(os.getpgid(it), signal.SIGKILL)", neighbour)
        assert run(service, "os.getpid()", name="b") == neighbour
        run(service, "os.killpg(it, signal.SIGKILL)", child)
        assert run(service, "os.waitpid(it, 0)[1]", child) == 9


def test_what_has_no_path_is_closed(host):
    with start(host) as service:
        for code in ("c('shmget', 0, 0, 0)", "c('semget', 0, 0, 0)", "c('mq_unlink', b'/none')"):
            assert run(service, code) in ("EPERM", "EACCES"), code
        assert run(service, "c('syscall', 425, 0, None)") == "ENOSYS"  # io_uring sets attributes.
