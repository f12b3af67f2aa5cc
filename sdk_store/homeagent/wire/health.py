"""How a plugin tells hmapdev's runtime that it is well.

The handshake offers `x_heartbeat`, in seconds. The plugin then sends the notification `x.health`
at least that often, with its `problems` as a list of texts.
"""

import signal

OFFER_KEY = "x_heartbeat"
METHOD = "x.health"
MOST_PROBLEMS = 10
LONGEST_PROBLEM = 1000
# Makes a plugin that has gone silent print where it is. By default, processes ignore it.
SHOW_STACK_SIGNAL = signal.SIGURG
