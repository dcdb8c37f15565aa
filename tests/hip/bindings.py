"""Prints what AMD's Python bindings say of HIP's functions, as JSON."""

import json
import re
from pathlib import Path

from rocm.bindings import hip

POINTER = 8
# The bindings wrap each struct, under its tag or its typedef, and know the size that the compiler gave it.
SIZES = {name: kind().c_sizeof() for name, kind in vars(hip).items() if hasattr(kind, "c_sizeof")}


def traced_bytes(parameter):
    """The room that a tracer's record needs for the argument, and for what it points to."""
    value = max([POINTER, *(SIZES.get(word, 0) for word in re.findall(r"\w+", parameter))])
    return value + POINTER * ("*" in parameter)


functions = {}
declarations = Path(hip.__file__).with_name("cyhip.pxd").read_text()
for name, text in re.findall(r"^cdef hipError_t (hip\w+)\((.*)\) except", declarations, re.MULTILINE):
    parameters = text.split(",") if text else []
    functions[name] = {"parameters": len(parameters), "traced_bytes": sum(map(traced_bytes, parameters))}
print(json.dumps({"version": [hip.HIP_VERSION_MAJOR, hip.HIP_VERSION_MINOR], "functions": functions}))
