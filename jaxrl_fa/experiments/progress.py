"""The progress bar: a widget in a notebook that has ipywidgets, and text elsewhere."""

import warnings

from tqdm import TqdmWarning

with warnings.catch_warnings(action="ignore", category=TqdmWarning):  # that it falls back on text
    from tqdm.auto import tqdm

__all__ = ["tqdm"]
