"""Put plugins into a home and take them out, losing nothing."""
