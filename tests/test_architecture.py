"""The package against the table in docs/architecture.md. Files are parsed, and nothing is run."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "jaxrl_fa"
FIRST_CELLS = re.findall(r"^\|([^|]*)\|", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"), re.MULTILINE)
PLACES = re.findall(r"`(\w+)/?`", " ".join(FIRST_CELLS))
FILES = sorted(set(PACKAGE.rglob("[!.]*.py")) - {PACKAGE / "__init__.py"})


def place_of(file):
    return file.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imports(file):
    """Each dotted name that the file imports, also inside functions."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_table_names_each_place_once():
    assert sorted(PLACES) == sorted(set(map(place_of, FILES)))


def test_imports_follow_the_table():
    wrong = []
    for file in FILES:
        allowed = PLACES[: PLACES.index(place_of(file)) + 1]
        for name in imports(file):
            package, *inside = name.split(".")
            if package == "jaxrl_fa" and (inside[0] if inside else "cli") not in allowed:
                wrong.append(f"{file.relative_to(ROOT)} imports {name}")
    assert not wrong


def test_no_private_name_is_imported():
    assert not [(file, name) for file in FILES for name in imports(file) if re.match(r"jaxrl_fa.*\._[^_]", name)]
