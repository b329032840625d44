"""Model back ends over one reply store. They know nothing of benchmarks."""
