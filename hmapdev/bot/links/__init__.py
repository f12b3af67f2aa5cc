"""Where events come from and actions go: QQ clients, gateways and the simulated chat."""
