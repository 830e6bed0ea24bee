"""Each module here has a list WORKLOADS."""
