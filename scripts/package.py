"""Builds this system's archive of the command and its wheel in `target/packages`, and tries both outside the checkout.

On Linux, Zig links both against glibc 2.17. The tools come from PyPI.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
DIST = PROJECT / "target/packages"
IS_LINUX, IS_WINDOWS = sys.platform == "linux", sys.platform == "win32"
GLIBC, MANYLINUX = "2.17", "manylinux2014"
NOTICES = "THIRD-PARTY-LICENSES"
COMPLETIONS = {"bash": "rowdiff.bash", "zsh": "_rowdiff", "fish": "rowdiff.fish", "powershell": "_rowdiff.ps1"}


def run(*command: object, folder: Path = PROJECT) -> str:
    words = [shutil.which(str(command[0])) or str(command[0]), *map(str, command[1:])]
    return subprocess.run(words, cwd=folder, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def environment(folder: Path, *packages: object) -> Path:
    """Returns the folder of its programs."""
    run(sys.executable, "-m", "venv", folder)
    programs = folder / ("Scripts" if IS_WINDOWS else "bin")
    run(programs / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *packages)
    return programs


def notices(target: str) -> str:
    """The licences of the crates that are linked, each text once."""
    chosen = ["--locked", "--all-features"]
    tree = run("cargo", "tree", *chosen, "--edges=normal,no-proc-macro", "--prefix=none", f"--target={target}")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()[1:]}
    crates = defaultdict(list)
    for crate in json.loads(run("cargo", "metadata", *chosen, "--format-version=1"))["packages"]:
        if (crate["name"], f"v{crate['version']}") in linked:
            files = sorted(Path(crate["manifest_path"]).parent.rglob("*"))
            files = [file for file in files if re.match("LICEN[CS]E|COPYING|NOTICE", file.name) and file.is_file()]
            texts = [file.read_text("utf-8", "replace").strip() for file in files]
            for text in texts or [f"Under {crate['license']}. The text is at {crate['repository']}."]:
                crates[text].append(f"{crate['name']} {crate['version']}")
    return "".join(f"==== {', '.join(dict.fromkeys(names))}\n\n{text}\n\n" for text, names in crates.items())


def build_archive(target: str, licences: str) -> Path:
    build = ["zigbuild", f"--target={target}.{GLIBC}"] if IS_LINUX else ["build", f"--target={target}"]
    run("cargo", *build, "--profile=dist", "--locked")
    binary = PROJECT / "target" / target / "dist" / ("rowdiff.exe" if IS_WINDOWS else "rowdiff")
    folder = DIST / f"rowdiff-{run(binary, '--version').split()[1]}-{target}"
    shutil.copytree(PROJECT / "docs", folder / "docs")
    for file in [binary, PROJECT / "README.md", *PROJECT.glob("LICENSE-*")]:
        shutil.copy(file, folder)
    (folder / NOTICES).write_text(licences, "utf-8")
    run(binary, "man", folder / "man")
    (folder / "completions").mkdir()
    for shell, name in COMPLETIONS.items():
        (folder / "completions" / name).write_text(run(binary, "completions", shell), "utf-8", newline="\n")
    archive = shutil.make_archive(str(folder), "zip" if IS_WINDOWS else "gztar", DIST, folder.name)
    shutil.rmtree(folder)
    return Path(archive)


def build_wheel(licences: str) -> Path:
    portable = ["--zig", f"--compatibility={MANYLINUX}"] if IS_LINUX else []
    included = PROJECT / "python/rowdiff" / NOTICES
    included.write_text(licences, "utf-8")
    try:
        run("maturin", "build", "--profile=dist", "--locked", f"--out={DIST}", *portable)
    finally:
        included.unlink()
    return next(DIST.glob("*.whl"))


def try_out(archive: Path, wheel: Path, elsewhere: Path) -> None:
    shutil.unpack_archive(archive, elsewhere)
    tables = [shutil.copy(PROJECT / "fixtures" / name, elsewhere) for name in ("orders.parquet", "orders.csv")]
    shown = (PROJECT / "README.md").read_text("utf-8")
    for programs in [next(elsewhere.glob("rowdiff-*")), environment(elsewhere / "env", wheel)]:
        command = [str(programs / "rowdiff"), "compare", *tables, "--key", "id"]
        done = subprocess.run(command, cwd=elsewhere, capture_output=True, encoding="utf-8")
        if done.returncode != 1 or done.stdout.splitlines()[0] not in shown.splitlines():
            sys.exit(f"{command[0]} does not print what the README shows:\n{done.stdout}{done.stderr}")


def main() -> None:
    zig = ["cargo-zigbuild", "ziglang"] if IS_LINUX else []
    tools = environment(PROJECT / "target/package-env", "maturin>=1.9.4,<2", *zig)
    os.environ.update(PATH=f"{tools}{os.pathsep}{os.environ['PATH']}")
    target = run("rustc", "--print=host-tuple").strip()
    shutil.rmtree(DIST, ignore_errors=True)
    licences = notices(target)
    packages = build_archive(target, licences), build_wheel(licences)
    with tempfile.TemporaryDirectory() as elsewhere:
        try_out(*packages, Path(elsewhere))
    print(*packages, sep="\n")


if __name__ == "__main__":
    main()
