"""The CMake project: what it says is missing, what it forbids, and what it installs."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.tables import one_change_of_each_kind, three_rows

ROOT = Path(__file__).parents[1]
PYARROW = ["-DLAKEFEED_PYARROW=ON", f"-DPython_EXECUTABLE={sys.executable}"]


def call(*command, succeeds=True):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


def configure(source, build, *options, **expected):
    return call("cmake", "-GNinja", "-S", source, "-B", build, *options, **expected)


def missing(build, *options):
    output = configure(ROOT, build, *PYARROW, *options, succeeds=False)
    return set(re.search("apt-get install (.*)", output)[1].split())


def test_a_bare_system_is_told_every_library_that_make_would_install(tmp_path):
    modes = [f"-DCMAKE_FIND_ROOT_PATH_MODE_{x}=ONLY" for x in ["INCLUDE", "LIBRARY", "PACKAGE"]]
    script = (ROOT / "scripts/system_packages.sh").read_text()
    packages = re.search(r"build\)\s*packages=\(([^)]*)", script)[1].split()
    wanted = {name for name in packages if name.endswith("-dev")} - {"libgtest-dev"}
    assert missing(tmp_path, "-DSKBUILD=2", f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", *modes) == wanted


def test_only_what_is_missing_is_named(tmp_path):
    assert missing(tmp_path, "-DCMAKE_DISABLE_FIND_PACKAGE_PostgreSQL=ON") == {"libpq-dev"}


def test_without_arrow_both_ways_to_get_it_are_named(tmp_path):
    output = configure(ROOT, tmp_path, "-DCMAKE_DISABLE_FIND_PACKAGE_Arrow=ON", succeeds=False)
    assert "CMAKE_PREFIX_PATH" in output
    assert "-DLAKEFEED_PYARROW=ON" in output


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    """Of the sources, with a compiler that only makes empty files."""
    folder = tmp_path_factory.mktemp("copy")
    shutil.copy(ROOT / "CMakeLists.txt", folder)
    for name in ["cmake", "src"]:
        shutil.copytree(ROOT / name, folder / name)
    (folder / "touch.sh").write_text('while [ "$1" != -o ]; do shift; done; : > "$2"')
    launcher = f"-DCMAKE_CXX_COMPILER_LAUNCHER=sh;{folder}/touch.sh"
    configure(folder, folder / "build", launcher, *PYARROW)
    return folder


@pytest.mark.parametrize(
    ("file", "include"),
    [
        ("db/url.cc", '"lakefeed/delta/log/table.h"'),
        ("db/url.h", "<lakefeed/storage/storage.h>"),
        ("db/url.h", '"../delta/log/table.h"'),
        ("db/url.h", '"lakefeed/db/../delta/log/table.h"'),
        ("core/new.h", '"lakefeed/db/url.h"'),
    ],
)
def test_a_forbidden_include_fails_the_build(copy, file, include):
    build = ["cmake", "--build", copy / "build", "--target", "lakefeed_db"]
    call(*build)
    path = copy / "src/lakefeed" / file
    before = path.read_text() if path.exists() else ""
    path.write_text(f"{before}#include {include}\n")
    # A file's time may equal that of the check just before it.
    os.utime(path, (0, path.stat().st_mtime + 1))
    try:
        assert re.search(f"{file}: error: .* must not include", call(*build, succeeds=False))
    finally:
        path.write_text(before)


def test_the_example_builds_against_an_installed_copy(tmp_path, sqlite, target):
    call("cmake", "--install", ROOT / "build", "--prefix", tmp_path / "prefix")
    assert not list((tmp_path / "prefix").rglob("_engine*"))
    for file in (tmp_path / "prefix").rglob("*.cmake"):
        assert not re.search(f"{re.escape(str(ROOT))}/(src|build)", file.read_text())
    configure(ROOT / "examples/cpp", tmp_path / "b", f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix")
    call("cmake", "--build", tmp_path / "b")
    example = [tmp_path / "b/current_rows", sqlite.url, "t", target]

    assert "'t'" in call(*example, succeeds=False)
    three_rows(sqlite)
    assert call(*example).startswith("3 inserted, 0 updated, 0 deleted\n")
    one_change_of_each_kind(sqlite)
    output = call(*example)
    assert output.startswith("1 inserted, 1 updated, 1 deleted\n")
    assert sorted(re.findall(r'"(\w)"', output)) == ["c", "d", "x"]
