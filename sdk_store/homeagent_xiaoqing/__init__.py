"""Run a XiaoQing plugin, unmodified, as a HomeAgent plugin."""
