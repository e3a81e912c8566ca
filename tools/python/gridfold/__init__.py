"""Where the headers and the CMake package of gridfold, a header-only CUDA library, are installed."""

from pathlib import Path

__all__ = ["get_cmake_dir", "get_include"]

_ROOT = Path(__file__).resolve().parent


def get_include() -> str:
    """The folder to put on the compiler's include path, for `#include <gridfold/gridfold.cuh>`."""
    return str(_ROOT / "include")


def get_cmake_dir() -> str:
    """The folder to give CMake as `gridfold_DIR`, for `find_package(gridfold)`."""
    return str(_ROOT / "share" / "cmake" / "gridfold")
