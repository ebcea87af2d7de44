"""Packs a build against conda-forge's libraries into an archive that runs from any folder.

tools/archive runs it inside that environment, with the build folder as its argument.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

PREFIX = Path(sys.prefix)
# Takes the place of PREFIX in the libraries' built-in paths. Left as it is, they would read config
# and plugins from a folder that any user of the target host might be able to create.
NOWHERE = b"/nonexistent"
KERBEROS_PLUGIN = "sasl2/libgssapiv2.so"
# Their code is in the binary itself, or their files are data.
WITHOUT_A_LIBRARY = {"cli11", "cpp-httplib", "rapidjson", "tzdata"}
# All that the host has to provide.
GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util))\.so\.\d+")


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def needed_libraries(*programs: Path) -> set[str]:
    """What these load, directly or not, apart from glibc."""
    names: set[str] = set()
    pending = list(programs)
    while pending:
        for name in output("patchelf", "--print-needed", pending.pop()).split():
            if name not in names and not GLIBC.fullmatch(name):
                names.add(name)
                pending.append(PREFIX / "lib" / name)
    return names


def relocate(file: Path, library_path: str) -> None:
    output(os.environ["STRIP"], "--strip-unneeded", file)
    # RPATH rather than RUNPATH, which a stray LD_LIBRARY_PATH would outrank.
    output("patchelf", "--force-rpath", "--set-rpath", library_path, file)
    prefix = bytes(PREFIX)
    # Each C string is padded to its old length, so that nothing in the file moves.
    moved = re.sub(
        re.escape(prefix) + b"[^\0]*",
        lambda found: found[0].replace(prefix, NOWHERE).ljust(len(found[0]), b"\0"),
        file.read_bytes(),
    )
    file.write_bytes(moved)


def add_libraries(top: Path) -> set[str]:
    """Returns their paths within the environment."""
    binary, folder = top / "bin/walpost", top / "lib/walpost"
    names = needed_libraries(binary, PREFIX / "lib" / KERBEROS_PLUGIN) | {KERBEROS_PLUGIN}
    (folder / KERBEROS_PLUGIN).parent.mkdir(parents=True)
    for name in names:
        shutil.copyfile(PREFIX / "lib" / name, folder / name)
        relocate(folder / name, "$ORIGIN/.." if name == KERBEROS_PLUGIN else "$ORIGIN")
    relocate(binary, "$ORIGIN/../lib/walpost")
    return {str((PREFIX / "lib" / name).resolve().relative_to(PREFIX)) for name in names}


def add_licences(folder: Path, files: set[str]) -> None:
    """Copies the licence and the recipe of each package that `files` come from, and lists them."""
    rows = []
    for record in sorted(PREFIX.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        name = package["name"]
        if name not in WITHOUT_A_LIBRARY and files.isdisjoint(package["files"]):
            continue
        unpacked = Path(package["link"]["source"])
        texts = [*unpacked.glob("info/licenses"), *unpacked.glob("share/licenses/*")]
        if not texts:
            sys.exit(f"the package {name} has no licence text, so it cannot be shipped")
        for text in texts:
            shutil.copytree(text, folder / name, dirs_exist_ok=True)
        # It names the source and has the patches, which the LGPL asks for.
        if "GPL" in package["license"]:
            shutil.copytree(unpacked / "info/recipe", folder / name / "recipe")
        rows.append("\t".join(package[key] for key in ("name", "version", "build", "license")))
    (folder / "packages.tsv").write_text("\n".join([*rows, ""]))


def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "root", "root"
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member


def main(build: Path) -> None:
    top = build / "unpacked"
    shutil.rmtree(top, ignore_errors=True)
    output("cmake", "--install", build, "--prefix", top)
    shutil.copytree(PREFIX / "share/zoneinfo", top / "share/walpost/zoneinfo")
    add_licences(top / "share/doc/walpost/licenses", add_libraries(top))
    version = output(top / "bin/walpost", "--version").split()[-1]
    name = f"walpost-{version}-linux-{platform.machine()}"
    path = build / f"{name}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        archive.add(top, name, filter=owned_by_root)
    print(path)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
