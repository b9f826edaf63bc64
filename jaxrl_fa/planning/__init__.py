"""Exact solvers, optimistic backups and the structure of a model."""
