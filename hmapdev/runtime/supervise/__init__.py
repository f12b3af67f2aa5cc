"""Start, watch and stop plugins. `state` decides the state of each."""
