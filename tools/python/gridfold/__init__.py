"""Where the headers and the CMake package of gridfold, a header-only CUDA library, are installed."""

import re
from pathlib import Path

__all__ = ["__version__", "get_cmake_dir", "get_include"]

_ROOT = Path(__file__).resolve().parent

# The headers state the version, for CMake and the package's metadata too.
__version__ = ".".join(
    re.findall(r"#define GRIDFOLD_VERSION_\w+ (\d+)", (_ROOT / "include/gridfold/core/config.cuh").read_text())
)


def get_include() -> str:
    """The folder to put on the compiler's include path, for `#include <gridfold/gridfold.cuh>`."""
    return str(_ROOT / "include")


def get_cmake_dir() -> str:
    """The folder to give CMake as `gridfold_DIR`, for `find_package(gridfold)`."""
    return str(_ROOT / "share" / "cmake" / "gridfold")
