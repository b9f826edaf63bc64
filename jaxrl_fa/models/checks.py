"""Checks on a model's arrays. Each error names the argument, the place and the remedy."""

from collections.abc import Iterable
from typing import Any

import numpy as np

# Far above float32 rounding, which reaches 1e-6 in long rows, and far below a typing mistake.
ROW_SUM_TOLERANCE = 1e-5
NEGATIVE_TOLERANCE = 1e-6
# The most entries in an array that the library derives from a model (2 GB in float64).
MAX_ENTRIES = 250_000_000

Sizes = dict[str, int]


def place(name: str, index: Iterable[int]) -> str:
    return f"{name}[{', '.join(map(str, index))}]"


def first(mask: Any) -> tuple[int, ...]:
    """The index of the first true entry."""
    return tuple(int(i) for i in np.unravel_index(np.argmax(mask), mask.shape))


def as_numbers(name: str, value: Any) -> np.ndarray:
    """A float64 copy, so that the model never changes with the caller's array."""
    try:
        array = np.asarray(value)
        if array.dtype.kind == "c":
            raise TypeError("complex numbers")
        return array.astype(np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers with rows of equal length ({error}).") from None


def shaped(name: str, value: Any, axes: str, sizes: Sizes, hint: str = "") -> np.ndarray:
    """`value` as an array with one axis for each letter of `axes`. Adds the sizes that it learns to `sizes`."""
    array = as_numbers(name, value)
    known = ", ".join(f"{axis} = {sizes[axis]}" for axis in dict.fromkeys(axes) if axis in sizes)
    fits = array.ndim == len(axes) and all(
        size > 0 and sizes.setdefault(axis, size) == size for axis, size in zip(axes, array.shape, strict=True)
    )
    if not fits:
        wanted = f"[{', '.join(axes)}]" + (f" with {known}" if known else "")
        raise ValueError(f"{name} has shape {array.shape}; pass an array of shape {wanted}, no axis empty.{hint}")
    return array


def finite(name: str, array: np.ndarray, used: np.ndarray | None = None) -> np.ndarray:
    """Refuse NaN and infinity. Entries outside `used`, a mask over the leading axes, become 0 first."""
    if used is not None:
        array[~used] = 0.0
    if not np.isfinite(array).all():
        index = first(~np.isfinite(array))
        raise ValueError(f"{place(name, index)} is {array[index]}; replace it with a finite number.")
    return array


def allowed_mask(allowed: Any, sizes: Sizes) -> np.ndarray:
    if allowed is None:
        return np.ones((sizes["S"], sizes["A"]), bool)
    mask = shaped("allowed", allowed, "SA", sizes)
    if not np.isin(mask, (0, 1)).all():
        index = first(~np.isin(mask, (0, 1)))
        raise ValueError(f"{place('allowed', index)} is {mask[index]}; use True or False.")
    if not mask.any(axis=1).all():
        (state,) = first(~mask.any(axis=1))
        raise ValueError(f"allowed[{state}] leaves state {state} with no action; allow one, such as a self-loop.")
    return mask.astype(bool)


def successor_lists(successors: Any, allowed: np.ndarray, sizes: Sizes) -> np.ndarray:
    """Successors as int32, with -1 in padded slots and in every slot of a pair that is not allowed."""
    lists = finite("successors", shaped("successors", successors, "SAU", sizes), allowed)
    lists[~allowed] = -1
    wrong = (lists < -1) | (lists >= sizes["S"]) | (lists != np.floor(lists))
    if wrong.any():
        index = first(wrong)
        raise ValueError(
            f"{place('successors', index)} is {lists[index]:g}; use a state from 0 to {sizes['S'] - 1}, or -1 to pad."
        )
    empty = allowed & (lists.max(axis=-1) < 0)
    if empty.any():
        index = first(empty)
        raise ValueError(f"{place('successors', index)} lists no state; list one, or {_disallow(index)}.")
    ordered = np.sort(lists, axis=-1)
    twice = (ordered[..., 1:] == ordered[..., :-1]) & (ordered[..., 1:] >= 0)
    if twice.any():
        index = first(twice)
        raise ValueError(
            f"{place('successors', index[:2])} lists state {ordered[index]:g} twice; list it once and pad with -1."
        )
    return lists.astype(np.int32)


def non_negative(name: str, probabilities: np.ndarray, first_state: int = 0) -> None:
    if probabilities.min() < -NEGATIVE_TOLERANCE:
        index = first(probabilities < -NEGATIVE_TOLERANCE)
        where = place(name, (index[0] + first_state, *index[1:]))
        raise ValueError(f"{where} is {probabilities[index]:.6g}; make every probability at least 0.")


def unit_sums(name: str, sums: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Check the row sums of allowed pairs, and return what to divide each row by."""
    wrong = allowed & ~(np.abs(sums - 1) <= ROW_SUM_TOLERANCE)
    if wrong.any():
        index = first(wrong)
        remedy = f"fill it in, or {_disallow(index)}" if sums[index] == 0 else "make the row sum to 1"
        raise ValueError(f"{place(name, index)} sums to {sums[index]:.8g}, not 1; {remedy}.")
    # A row that is exact to rounding stays as it is, so that a model made from a model's arrays equals it.
    return np.where(allowed & (np.abs(sums - 1) > 1e-14), sums, 1.0)


def distributions(name: str, probabilities: np.ndarray, allowed: Any) -> np.ndarray:
    """Check the rows [S, A, U], and take out their rounding error in place."""
    non_negative(name, probabilities)
    np.maximum(probabilities, 0.0, out=probabilities)
    probabilities /= unit_sums(name, probabilities.sum(axis=-1), allowed)[..., None]
    return probabilities


def start_distribution(start: Any, states: int) -> np.ndarray:
    if np.ndim(start) == 0:
        state = as_numbers("start", start)
        if state not in np.arange(states):
            raise ValueError(f"start is {start}; use a state from 0 to {states - 1}, or a distribution over them.")
        return (np.arange(states) == state).astype(np.float64)
    weights = finite("start", shaped("start", start, "S", {"S": states}))
    non_negative("start", weights)
    if abs(weights.sum() - 1) > ROW_SUM_TOLERANCE:
        raise ValueError(f"start sums to {weights.sum():.8g}, not 1; pass a distribution or one state.")
    weights = np.maximum(weights, 0.0)
    return weights / weights.sum()


def names(name: str, labels: Iterable[Any] | None, count: int) -> tuple[str, ...] | None:
    if labels is None:
        return None
    texts = tuple(map(str, labels))
    if len(texts) != count or len(set(texts)) != count:
        raise ValueError(f"{name} has {len(texts)} names, {len(set(texts))} of them distinct; give {count} distinct.")
    return texts


def within_limit(what: str, *shape: int) -> None:
    if np.prod(shape, dtype=float) > MAX_ENTRIES:
        raise ValueError(
            f"{what} would need an array of shape {shape}, past the limit of {MAX_ENTRIES:,} entries; "
            "use a smaller model, or a learner or method made for this model's class."
        )


def _disallow(pair: Iterable[int]) -> str:
    return f"set {place('allowed', pair)} = False if that action does not exist"
