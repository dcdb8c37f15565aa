"""Builds the stand-in drivers of tests/standin, and programs that run on them."""

from pathlib import Path

from .tools import ROOT, fresh_folder, run

LIBRARY = ["-shared", "-fPIC", "-Wl,-Bsymbolic"]
DRIVER = "libcuda.so.1"
# Each file's source and flags. The driver comes first, as others link to it.
RECIPES = {
    DRIVER: ["cuda.c", *LIBRARY, "-DVERSION=13000", f"-Wl,-soname,{DRIVER}"],
    "libcupti.so.13": ["cupti.c", *LIBRARY, f"-l:{DRIVER}"],
    f"null/{DRIVER}": ["null.c", *LIBRARY],
    f"demo/{DRIVER}": ["demo.c", *LIBRARY, "-DVERSION=13000", f"-Wl,-soname,{DRIVER}"],
    "launches": ["launches.c", f"-l:{DRIVER}"],
    "cold": ["cold.c", f"-l:{DRIVER}"],
    "scale": ["scale.c", f"-l:{DRIVER}"],
    "measure": ["measure.c"],
    # Without -fPIC, it crashes on its own `stdout` when the loader of glibc 2.17 is made to start it.
    "client": ["client.c", "-fPIC", "-DPROC"],
    "cancel": ["cancel.c", "-fPIC", f"-l:{DRIVER}"],
}


def build(compiler: str | Path) -> Path:
    """A new folder with all of them."""
    folder = fresh_folder()
    for name, [source, *flags] in RECIPES.items():
        output, path = folder / name, ROOT / "tests/standin" / source
        output.parent.mkdir(exist_ok=True)
        run([compiler, "-O2", "-pthread", path, f"-L{folder}", *flags, "-ldl", "-o", output])
    return folder
