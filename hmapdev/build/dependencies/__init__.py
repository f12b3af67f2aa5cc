"""Lock a plugin's Python packages and vendor them for each platform and Python.

    `declared` ─▶ `locking` ─▶ plg.lock ─▶ `vendor` ─▶ sets ─▶ `layout` ─▶ files
                      │                       │
                  `resolve`               `install`

The lower row runs uv, and is loaded only when the lock is stale or the cache lacks a set.
"""
