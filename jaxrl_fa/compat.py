"""Everything that depends on the version of JAX or on the system."""

import functools
import os
from contextlib import AbstractContextManager
from typing import Any

import jax
import jax.experimental
import psutil

# By default XLA uses half of AVX-512, and hands small reductions to YNNPACK, whose call costs more than their work.
# That library's matrix products are the faster ones, so it keeps those. Each core has a chunk of its own, so
# splitting one operation between threads only adds waiting. A sum that is rewritten as a tree writes out its terms.
_CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner,tree_reduction_rewriter",
}
# In a loop that is compiled whole, sums over the lanes of a batch can end up in scalar code: 4x slower for UCBVI.
_CPU_BATCH_OPTIONS = _CPU_OPTIONS | {
    "xla_disable_hlo_passes": _CPU_OPTIONS["xla_disable_hlo_passes"] + ",small-while-loop-hoisting"
}
# Kernels that are chosen by timing can differ between processes, and so can their rounding; cuBLAS needs no timing.
# To merge two products that share a factor, XLA would copy the other two side by side at every step.
_GPU_OPTIONS: dict[str, Any] = {
    "xla_gpu_autotune_level": 0,
    "xla_gpu_enable_triton_gemm": False,
    "xla_gpu_dot_merger_threshold_mb": 0,
}
UNOPTIMISED: dict[str, Any] = {"xla_backend_optimization_level": 0}


def float64() -> AbstractContextManager[Any]:
    """A context in which JAX computes in float64. It holds for the calling thread only; enter it outside `jit`."""
    home: Any = jax if hasattr(jax, "enable_x64") else jax.experimental
    return home.enable_x64(True)


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def devices() -> list[Any]:
    """This process's devices, or the one that `jax.default_device` names."""
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return [chosen] if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)


def placed_on(device: Any) -> Any:
    """The sharding that keeps an array whole on this device."""
    home: Any = jax.sharding
    return (getattr(home, "make_single_device_sharding", None) or home.SingleDeviceSharding)(device)


def memory(device: Any) -> int:
    """How many bytes JAX may use on a device."""
    return (device.memory_stats() or {}).get("bytes_limit") or psutil.virtual_memory().total


def peak_bytes(compiled: Any) -> int:
    """What a compiled program needs. XLA fixes every buffer when it compiles, so this owes nothing to earlier calls."""
    sizes = compiled.memory_analysis()
    held = sizes.argument_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    return held + sizes.temp_size_in_bytes


def tree_bytes(tree: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def on_accelerator() -> bool:
    return devices()[0].platform != "cpu"


def compiles_whole_loops() -> bool:
    """Whether XLA can turn a loop into one CPU kernel, so that a single run pays nothing for each operation."""
    return jax.__version_info__ >= (0, 12)


def compiler_options(*, single_run: bool = False) -> dict[str, Any]:
    """The options for `jax.jit` under which this library's loops run fastest on the default backend."""
    options = _GPU_OPTIONS if on_accelerator() else _CPU_OPTIONS if single_run else _CPU_BATCH_OPTIONS
    return {name: value for name, value in options.items() if _xla_knows(name, value)}


@functools.cache
def _xla_knows(name: str, value: Any) -> bool:
    # XLA adds and drops options without notice, and refuses one that it does not know.
    try:
        jax.jit(lambda: 0).lower().compile({name: value})
    except jax.errors.JaxRuntimeError:
        return False
    return True
