import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def printed_by(code, *arguments):
    """pytest has threads of its own, which rule out a fork."""
    preamble = "import os, sys, threading, time\nfrom hmapdev.base.forks import begun\n"
    command = [sys.executable, "-c", preamble + textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_work_is_done_in_another_process_unless_there_are_threads():
    code = """
        with begun(lambda: (os.getpid(), bytes(1 << 20))) as result:
            pid, large = result()
            print(pid != os.getpid(), len(large))
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        with begun(os.getpid) as result:
            print(result() != os.getpid())
    """
    assert printed_by(code) == ["True", "1048576", "False"]


def test_a_users_error_comes_back_whole_and_is_met_only_once():
    code = """
        from hmapdev.base.errors import HmapError, UsageError
        class WrongError(UsageError):
            def __init__(self, line, file):
                super().__init__("wrong", hint="mend", file=file, line=line)
        def work():
            print("tried", flush=True)
            raise WrongError(3, "f")
        with begun(work) as result:
            try:
                result()
            except HmapError as error:
                print(error, error.exit_code)
    """
    assert printed_by(code) == ["tried", "f:3:", "wrong", "mend", "2"]


@pytest.mark.parametrize("breakdown", ["os.kill(os.getpid(), 9)", "1 / 0"])
def test_work_is_done_here_if_the_copy_breaks_down(breakdown):
    code = f"""
        here = os.getpid()
        with begun(lambda: "here" if os.getpid() == here else {breakdown}) as result:
            print(result())
    """
    assert printed_by(code) == ["here"]


def test_work_that_is_interrupted_is_not_begun_again():
    code = """
        def work():
            print("tried", flush=True)
            os.kill(os.getpid(), 15)
            time.sleep(600)
        with begun(work) as result:
            try:
                result()
            except Exception as error:
                print(error)
    """
    assert printed_by(code) == ["tried", "interrupted"]


def test_an_ignored_sigchld_does_no_harm():
    code = """
        import signal
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        with begun(lambda: "done") as result:
            print(result())
    """
    assert printed_by(code) == ["done"]


def test_unfinished_work_unwinds_before_the_block_ends(tmp_path):
    code = """
        def work():
            try:
                os.mkdir(sys.argv[1])
                time.sleep(600)
            finally:
                os.rmdir(sys.argv[1])
        with begun(work):
            while not os.path.exists(sys.argv[1]):
                time.sleep(0.01)
        print(os.path.exists(sys.argv[1]))
    """
    assert printed_by(code, tmp_path / "draft") == ["False"]
