"""What lies on disk: fingerprints, and the folder of an experiment."""
