"""What plugins call: the services of the kernel."""
