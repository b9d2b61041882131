"""Configuration, discovery, workers, suppressions and baselines: paths to a report."""
