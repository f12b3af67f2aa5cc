"""What the pipeline carries: events, outgoing messages, and the request that ties them."""
