"""Run bundles, a process each, as the kernel would."""
