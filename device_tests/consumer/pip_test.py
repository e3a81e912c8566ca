"""Installs the Python package outside the checkout: from a folder, from a wheel and from a git URL.
Then compiles the Numba sample with it.

Usage: pip_test.py CHECKOUT VERSION CMAKE
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CANNOT_RUN = 77
CHECKOUT, VERSION, CMAKE = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
NUMBA = ("numba-cuda[cu13]==0.30.4", "numba==0.68.1", "numpy==2.4.6", "cuda-core==1.3.1", "cuda-toolkit==13.0.2")

PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)
find_package(gridfold 0.1 REQUIRED)
get_target_property(folder gridfold::gridfold INTERFACE_INCLUDE_DIRECTORIES)
message(STATUS "headers in ${folder}.")
"""


def run(folder: Path, *command: str | Path) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def headers(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.cuh")}


def check_install(work: Path, name: str, source: str | Path) -> None:
    site = work / name
    run(work, *PIP, "install", "--target", site, source)
    assert sorted(path.name for path in site.iterdir()) == ["gridfold", f"gridfold-{VERSION}.dist-info"]
    assert {path.suffix for path in (site / "gridfold").rglob("*.*")} <= {".cuh", ".cmake", ".py", ".pyc", ".typed"}
    ask = "import gridfold as g; print(g.__version__); print(g.get_include()); print(g.get_cmake_dir())"
    version, include, package = run(site, sys.executable, "-c", ask).splitlines()
    assert version == VERSION
    assert Path(include).is_relative_to(site) and headers(Path(include)) == headers(CHECKOUT / "include")

    configure = (CMAKE, "-S", work / "user", f"-Dgridfold_DIR={package}", "-B")
    assert f"headers in {include}." in run(work, *configure, f"{name}-build")

    # The next major version must not pass for this one.
    versions = Path(package) / "gridfoldConfigVersion.cmake"
    versions.write_text(versions.read_text().replace(VERSION, f"{int(VERSION.split('.')[0]) + 1}.0.0"))
    refusal = subprocess.run((*configure, f"{name}-later"), cwd=work, capture_output=True, text=True)
    assert refusal.returncode != 0 and "compatible" in refusal.stderr, refusal.stderr


def check_numba(work: Path, wheel: Path) -> None:
    run(work, sys.executable, "-m", "venv", "numba")
    python = work / "numba" / "bin" / "python"
    run(work, python, *PIP[1:], "install", wheel, *NUMBA)
    for source in ("samples/numba_kernel.py", "device_tests/consumer/numba_test.py"):
        shutil.copy(CHECKOUT / source, work)
    run(work, python, "numba_test.py")


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder).resolve()
        if subprocess.run((*PIP, "download", "--retries=0", "--no-deps", "scikit-build-core"), cwd=work).returncode:
            print("This test needs pip and a package index")
            return CANNOT_RUN
        (work / "user").mkdir()
        (work / "user" / "CMakeLists.txt").write_text(PROJECT)
        origin = work / "origin"
        for part in ("include", "tools", "docs"):
            shutil.copytree(CHECKOUT / part, origin / part)
        for part in ("CMakeLists.txt", "pyproject.toml", "README.md", "CHANGELOG.md", ".gitignore"):
            shutil.copy(CHECKOUT / part, origin)
        run(origin, "git", "init", "-q")
        run(origin, "git", "add", ".")
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
        run(origin, "git", *identity, "commit", "-q", "-m", "gridfold")

        run(work, *PIP, "wheel", origin)
        wheel = work / f"gridfold-{VERSION}-py3-none-any.whl"
        assert wheel.stat().st_size < 1 << 19
        check_install(work, "from-wheel", wheel)
        check_numba(work, wheel)
        check_install(work, "from-folder", origin)
        check_install(work, "from-git", f"git+{origin.as_uri()}")
        assert run(origin, "git", "status", "--porcelain", "--ignored") == "", "the build left files behind"
    return 0


if __name__ == "__main__":
    sys.exit(main())
