import sys

import matplotlib
import pytest
from hypothesis import settings

from jaxrl_fa import cli

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `jaxrl-fa` in this process, for its exit code or error, and its output."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["jaxrl-fa", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code, capsys.readouterr()

    return call
