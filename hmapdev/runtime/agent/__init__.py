"""The agent: turns of a model with tools, and the stages around them."""
