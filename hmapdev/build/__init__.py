"""Turn a project into bundles."""
