"""The host side: chunks of runs, threads and workers, progress, stored work and results."""
