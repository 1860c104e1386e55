"""Real servers, real processes and small tasks, for tests and for the service's benchmarks."""
