"""A JAX profiler trace of a batch, and a copy that names each operation by its scopes."""

import gzip
import json
import re
from pathlib import Path

import jax

from jaxrl_fa.profiling.batches import Batch

TRACED_STEPS = 256  # every operation of every step is an event
_OPERATION = re.compile(r'^\s*(?:ROOT )?%?([\w.-]+) = .*\bop_name="([^"]*)"', re.MULTILINE)
_NO_SCOPE = re.compile(r"|while|body|cond|closed_call|branch_\d+_fun|jit\(.*")


def write_trace(batch: Batch, folder: Path) -> None:
    with jax.profiler.trace(folder):
        batch.play(min(int(batch.prepared.view.steps), TRACED_STEPS))
    # The profiler names each trace's folder by its time.
    trace = json.loads(gzip.decompress(max(folder.glob("plugins/profile/*/*.trace.json.gz")).read_bytes()))
    # On a CPU an event has only the compiler's name, such as fusion.12. The scopes are in the program's text.
    paths = dict(_OPERATION.findall(batch.program.compiled.as_text()))
    for event in trace["traceEvents"]:
        if path := paths.get(event.get("args", {}).get("hlo_op")):
            event["name"] = _scoped(path)
    named = json.dumps({"traceEvents": trace["traceEvents"]})
    (folder / "scopes.json.gz").write_bytes(gzip.compress(named.encode(), compresslevel=1))


def _scoped(path: str) -> str:
    """From jit(f)/vmap(while)/body/vmap(plan)/mul to plan/mul."""
    *scopes, operation = (re.sub(r"^(?:vmap\()+(.*?)\)+$", r"\1", part) for part in path.split("/"))
    return "/".join([*(scope for scope in scopes if not _NO_SCOPE.fullmatch(scope)), operation])
