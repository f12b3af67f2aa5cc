# This repository tests with a stand-in for the SDK. A project of your own needs no such file.
from tests.families.go.fixtures import go_store, with_go  # noqa: F401
