"""The CPython that a standalone bundle carries, which is made of conda-forge's packages.

    `channel` ─▶ `locking` ─▶ plg.lock ─▶ `interpreters` ─▶ files
                                                │
                                            `assembly`

`channel` and `assembly` load only when the lock or the cache lacks an interpreter.
"""

CHANNEL_VARIABLE = "HMAPDEV_CONDA_CHANNEL"
