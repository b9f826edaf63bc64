"""An exception as one line."""

import traceback

import typer

from jaxrl_fa.arguments import printable

_REFUSALS = (ValueError, TypeError, OSError, RuntimeError, MemoryError)


def one_line(error: Exception) -> str | None:
    """None for a fault of the library's, which needs its traceback."""
    frames = ((frame.f_globals.get("__name__", ""), line) for frame, line in traceback.walk_tb(error.__traceback__))
    # A user's file is imported under the name <PATH>.
    own = [f"{module[1:-1]}, line {line}" for module, line in frames if module.endswith(".py>")]
    if isinstance(error, typer.TyperException):
        reason = error.format_message()
    elif isinstance(error, SyntaxError):
        reason = f"{error.filename}, line {error.lineno}: {type(error).__name__}: {error.msg}"
    elif own:
        reason = f"{own[-1]}: {type(error).__name__}: {error}".splitlines()[0]
    elif isinstance(error, OSError) and error.filename:
        reason = f"{printable(error.filename)}: {error.strerror}."
    elif isinstance(error, _REFUSALS):
        reason = str(error) or type(error).__name__
    else:
        return None
    return printable(" ".join(reason.split("\n\n")[0].split()))
