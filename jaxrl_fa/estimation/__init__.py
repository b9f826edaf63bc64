"""Online estimators and their confidence radii, for one run."""
