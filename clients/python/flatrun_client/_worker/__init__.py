"""The parts of `Worker`."""
