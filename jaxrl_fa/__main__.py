"""The process of the `jaxrl-fa` command."""

import os
import signal
import sys
import warnings

from jaxrl_fa.arguments import printable


def main() -> None:
    # Before any slow import. A shell's background job ignores Ctrl-C, and goes on doing so.
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, _stop)
    # Figures only go to files, so a display that closes during a long run must not cost one.
    os.environ["MPLBACKEND"] = "agg"
    sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {printable(message)}\n"
    from jaxrl_fa import cli

    cli.main()


def _stop(*_: object) -> None:
    """End at once, which stored work survives. JAX can swallow a KeyboardInterrupt, or crash on it while it loads."""
    os.write(2, b"\nInterrupted.\n" if os.isatty(2) else b"Interrupted.\n")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.raise_signal(signal.SIGINT)


if __name__ == "__main__":
    main()
