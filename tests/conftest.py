from contextlib import ExitStack

import pytest

from tests.loopback import serving


@pytest.fixture
def web_server():
    """Serves a request handler on loopback, and gives its URL."""
    with ExitStack() as stack:
        yield lambda handler: stack.enter_context(serving(handler)).origin
