import os
import threading

import pytest

from hmapdev.bundle.parallel import run_jobs

LARGE = 1 << 20


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 4)


def test_every_job_is_done_once():
    done, calls = [], []
    jobs = [(number * 100, number) for number in range(2000)]
    run_jobs(done.append, jobs, lambda *call: calls.append(call))
    total = sum(size for size, _ in jobs)
    assert sorted(done) == list(range(2000))
    assert calls == sorted(calls)
    assert calls[-1] == (total, total)


@pytest.mark.parametrize("fails_in_the_caller", [True, False])
def test_a_failure_on_any_thread_is_raised(fails_in_the_caller):
    failed = threading.Event()

    def work(job):
        if (threading.current_thread() is caller) == fails_in_the_caller:
            failed.set()
            raise LookupError
        failed.wait()

    caller, threads = threading.current_thread(), threading.active_count()
    with pytest.raises(LookupError):
        run_jobs(work, [(size, number) for size in (1, LARGE) for number in range(100)])
    assert threading.active_count() == threads
