import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from traitlets.config import Config

NOTEBOOKS = sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def first_cell(path):
    return code_cells(nbformat.read(path, 4))[0].source


@each_notebook
def test_a_notebook_is_clean_and_installs_as_the_others_do(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    assert notebook.metadata == {"kernelspec": kernel, "language_info": {"name": "python"}}
    assert not any(cell.metadata or cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    assert first_cell(path) == first_cell(NOTEBOOKS[0])


@pytest.fixture
def execute(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("nb")  # a socket's path must be short
    monkeypatch.setenv("IPYTHONDIR", str(folder))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    config = Config({"KernelManager": {"transport": "ipc", "ip": str(folder / "kernel")}})
    options = {"config": config, "resources": {"metadata": {"path": folder}}}
    return lambda notebook: nbclient.NotebookClient(notebook, **options).execute()


def test_without_ipywidgets_the_bar_is_text_and_nothing_warns(execute):
    code = """
import sys
sys.modules["ipywidgets"] = None
import jaxrl_fa as fa
result = fa.run(fa.instances.riverswim(), fa.learners.Uniform(), 10, 1)
"""
    (cell,) = execute(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])).cells
    shown = "".join(output.text for output in cell.outputs)
    assert "100%" in shown and "Warning" not in shown


@each_notebook
def test_a_notebook_runs_with_no_warning_and_shows_each_figure_once(path, execute):
    notebook = execute(nbformat.read(path, 4))
    for cell in code_cells(notebook):
        assert [output.text for output in cell.outputs if output.get("name") == "stderr"] == []
        images = sum("image/png" in output.get("data", {}) for output in cell.outputs)
        assert images == ("fa.plot." in cell.source), cell.source


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Run the first cell beside a stand-in for pip, and return what it asked pip to install."""

    def run(source="", installed=False, error=""):
        commands = []

        def pip(command, **options):
            assert command[:-1] == [sys.executable, "-m", "pip", "install", "-q"] and "shell" not in options
            commands.append(command)
            return subprocess.CompletedProcess(command, int(bool(error)), "", error)

        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(subprocess, "run", pip)
        if not installed:
            monkeypatch.setattr(importlib.metadata, "distributions", lambda name: iter(()))
        exec(first_cell(NOTEBOOKS[0]).replace('SOURCE = ""', f"SOURCE = {source!r}"), {})
        return [command[-1] for command in commands]

    return run


def test_the_first_cell_leaves_an_installed_package_alone(install):
    assert install("file:///repository", installed=True) == []


@pytest.mark.parametrize("typed", ["file:///my repo;$HOME@v1", " git+file:///my repo;$HOME@v1\n"])
def test_a_url_stays_one_argument(install, typed):
    assert install(typed) == ["git+file:///my repo;$HOME@v1"]


def test_the_latest_upload_is_installed(install, tmp_path):
    wheels = [tmp_path / f"jaxrl_fa-{version}-py3-none-any.whl" for version in ("0.1.0", "0.2.0", "0.3.0")]
    for wheel, time in zip(wheels, (1, 3, 2), strict=True):
        wheel.touch()
        os.utime(wheel, (time, time))
    assert install() == [wheels[1]]


def test_the_first_cell_says_why_it_installed_nothing(install):
    with pytest.raises(ValueError, match="Set SOURCE"):
        install()
    with pytest.raises(RuntimeError, match="no such repository"):
        install("file:///missing", error="no such repository")
