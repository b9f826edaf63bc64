"""The host side: chunks of runs, threads, progress and results."""
