"""One plugin process: its pipes, its shared memory and the calls made to it."""
