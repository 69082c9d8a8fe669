"""From a job that is due to its result: slots, leases and timers."""
