"""All that the toolchain knows of each kind of plugin, a package for each."""
