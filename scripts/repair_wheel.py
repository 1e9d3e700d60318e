"""Makes a wheel carry its native libraries: repair_wheel.py WHEEL FOLDER.

auditwheel does most of it. This adds what is loaded at run time, which it cannot see, and keeps the
command a native program, where it would put a Python script in front of it.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

SYSTEM = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"))
LIBRARIES = "lakefeed.libs"
# The engine knows these names: storage/http/curl.cc, db/sqlserver/freetds.cc, db/mysql/login.cc.
LOADED_AT_RUN_TIME = {
    "libcurl-lakefeed.so.4": SYSTEM / "libcurl.so.4",
    "libtdsodbc-lakefeed.so": SYSTEM / "odbc/libtdsodbc.so",
    **{f"mariadb-plugins/{p.name}": p for p in SYSTEM.glob("libmariadb3/plugin/*.so")},
}


def run(*command: str | Path) -> str:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.check_output(command, text=True, env=os.environ | {"PATH": path}).strip()


def only(folder: Path, pattern: str) -> Path:
    [path] = folder.glob(pattern)
    return path


def unpack(wheel: Path, folder: Path) -> Path:
    run("wheel", "unpack", "--dest", folder, wheel)
    return only(folder, "*")


def pack(tree: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    run("wheel", "pack", "--dest-dir", folder, tree)


def add_run_time_libraries(tree: Path) -> None:
    for name, source in LOADED_AT_RUN_TIME.items():
        copy = tree / LIBRARIES / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
        # Under its own name it would also be given to other modules that ask for the system's.
        run("patchelf", "--set-soname", copy.name, copy)


def have_expat_carried(binary: Path) -> None:
    """auditwheel trusts every system to have libexpat.so.1, but slim images lack it."""
    run("patchelf", "--replace-needed", "libexpat.so.1", "libexpat.so", binary)


def add_licences(tree: Path) -> None:
    metadata = only(tree, "*.dist-info")
    components = json.loads((metadata / "sboms/auditwheel.cdx.json").read_text())["components"]
    packages = {one["name"] for one in components if one["purl"].startswith("pkg:deb/")}
    owners = run("dpkg-query", "--search", *LOADED_AT_RUN_TIME.values())
    packages |= {line.partition(":")[0] for line in owners.splitlines()}
    folder = metadata / "licenses" / LIBRARIES
    # Debian's copyright files refer to these for the full texts.
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    for package in packages:
        shutil.copyfile(f"/usr/share/doc/{package}/copyright", folder / package)


def repair(wheel: Path, destination: Path, scratch: Path) -> None:
    tree = unpack(wheel, scratch / "plain")
    command = only(tree, "*.data/scripts/lakefeed")
    place = command.relative_to(tree)
    pyarrow_folders = run("patchelf", "--print-rpath", command).split(":")
    have_expat_carried(command.rename(tree / "lakefeed/command"))
    have_expat_carried(only(tree, "lakefeed/_engine.*.so"))
    add_run_time_libraries(tree)
    pack(tree, scratch / "whole")

    options = ["--exclude=libarrow*", "--exclude=libparquet*", "--zip-compression-level=0"]
    run("auditwheel", "repair", *options, "-w", scratch, only(scratch, "whole/*.whl"))

    tree = unpack(only(scratch, "*.whl"), scratch / "repaired")
    (tree / place).parent.mkdir(parents=True, exist_ok=True)
    command = (tree / "lakefeed/command").rename(tree / place)
    folders = [str(Path(folder).with_name(LIBRARIES)) for folder in pyarrow_folders]
    run("patchelf", "--set-rpath", ":".join(folders + pyarrow_folders), command)
    add_licences(tree)
    pack(tree, destination)


def main() -> None:
    wheel, destination = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        repair(wheel, destination, Path(scratch))


if __name__ == "__main__":
    main()
