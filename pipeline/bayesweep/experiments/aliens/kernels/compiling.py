"""How the kernels are compiled and cached."""

from collections.abc import Callable
from hashlib import sha256
from math import prod
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 64

_HERE = Path(__file__).parent
_SOURCES = [*sorted(_HERE.glob("[a-z]*.py")), _HERE.parent / "task.py"]
_SOURCE_DIGEST = sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


_compile: Any = numba.njit
_primitive: Callable[..., Any] = intrinsic  # its callers do not pass the typing context


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on the first call, and keep the machine code on disk."""
    # Numba watches only the function's own file, but names the cache after the function. With
    # the digest in that name, a changed helper or constant cannot leave a stale kernel.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    return _compile(cache=True, nogil=True, error_model="numpy")(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile into each caller: a call would stop the loop around it from being vectorised."""
    return _compile(
        forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
    )(function)


def step(function: Callable[..., Any]) -> Any:
    """Paste a loop over lanes into its caller before LLVM sees it, with its arrays' strides."""
    return _compile(inline="always")(function)


@_primitive
def lanes(typing_context: Any) -> Any:
    """Return LANES, hidden from LLVM, which would unroll a short loop and not vectorise it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        identity = ir.FunctionType(cgutils.intp_t, [cgutils.intp_t])
        groups = builder.asm(identity, "", "=r,0", [cgutils.intp_t(1)], side_effect=False)
        return builder.mul(groups, cgutils.intp_t(LANES))

    return numba.intp(), generate


@_primitive
def where(typing_context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Choose by a mask. LLVM may turn an `if` between loaded values into a branch."""
    if if_true != if_false:
        return None
    return if_true(numba.boolean, if_true, if_false), lambda _, builder, __, given: builder.select(
        *given
    )


@_primitive
def fma(typing_context: Any, one: Any, other: Any, addend: Any) -> Any:
    """Return one * other + addend, rounded once: slowly, on a CPU without the instruction."""
    if not one == other == addend:
        return None
    return one(one, one, one), lambda _, builder, __, given: builder.fma(*given)


def scratch(dtype: type | None, *shape: int) -> Any:
    """Return a compiled function that gives an unset array of `shape` by LANES, on the stack.

    There the compiler knows its strides, and that it is aligned and overlaps no other array.
    Without a `dtype`, the function takes an array whose type to copy.
    """
    shape = (*shape, LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item = context.get_data_type(signature.return_type.dtype)
        size = context.get_abi_sizeof(item)
        data = cgutils.alloca_once(builder, item, size=prod(shape))
        data.align = 64
        array = context.make_array(signature.return_type)(context, builder)
        context.populate_array(
            array,
            data=data,
            shape=[cgutils.intp_t(length) for length in shape],
            strides=[cgutils.intp_t(size * prod(shape[axis + 1 :])) for axis in range(len(shape))],
            itemsize=size,
            meminfo=None,
        )
        return array._getvalue()

    def array_of(item: Any) -> Any:
        return numba.types.Array(item, len(shape), "C")

    if dtype is None:
        return _primitive(lambda typing_context, like: (array_of(like.dtype)(like), generate))
    return _primitive(lambda typing_context: (array_of(numba.from_dtype(dtype))(), generate))
