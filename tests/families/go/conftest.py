from tests.families.go.fixtures import go_store, with_go  # noqa: F401
