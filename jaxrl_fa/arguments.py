"""Checks on the numbers and words that users pass as arguments."""

import math
import numbers
from collections.abc import Collection
from typing import Any


def whole_number(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    """`value` as an int. Floats such as 1e5 count when they are whole."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    number = float(value)
    if not (number.is_integer() and least <= number <= most):
        limits = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number {limits}, not {value}.")
    return int(number)


def real_number(name: str, value: Any, low: float = 0.0, high: float = math.inf, ends: str = "[)") -> float:
    """`value` as a float in the interval from `low` to `high`, whose `ends` are brackets as in "(]"."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    number = float(value)
    above = number >= low if ends[0] == "[" else number > low
    below = number <= high if ends[1] == "]" else number < high
    if not (above and below):
        raise ValueError(f"{name} must lie in {ends[0]}{low:g}, {high:g}{ends[1]}, not {value}.")
    return number


def confidence_level(confidence: Any) -> float:
    return real_number("confidence", confidence, 0, 1, "()")


def one_of(name: str, value: Any, choices: Collection[Any]) -> None:
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def printable(name: object) -> str:
    """A user's name with its control characters spelt out, which would steer a terminal or break an SVG file."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(name))
