"""Packs a built binary as an archive and as a Python wheel, each with the licences of what is linked into it."""

import argparse
import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
NOTICES = ("LICENSE", "LICENCE", "COPYING", "NOTICE")


def cargo(*arguments: str) -> str:
    return subprocess.run(
        ["cargo", *arguments, "--locked"], cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def third_party(packages: list[Any], features: list[str]) -> str:
    """Each text once, below the packages that have it. One that ships no text has its licence's name."""
    tree = cargo("tree", "--package=planforge-cli", "--edges=normal", "--prefix=none", *features)
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    holders: dict[str, list[str]] = {}
    for package in packages:
        if package["source"] and (package["name"], f"v{package['version']}") in linked:
            files = [path for path in sorted(Path(package["manifest_path"]).parent.rglob("*")) if is_notice(path)]
            for text in {path.read_text("utf-8", "replace"): None for path in files} or [package["license"]]:
                holders.setdefault(text, []).append(f"{package['name']} {package['version']}")
    return "".join(f"==> {', '.join(names)}\n\n{text.strip()}\n\n" for text, names in holders.items())


def is_notice(path: Path) -> bool:
    return path.name.upper().startswith(NOTICES) and path.is_file() and path.suffix != ".rs"


def write_wheel(staged: Path, own: Any, platform: str, output: Path) -> None:
    stem = f"planforge-{own['version']}"
    tree = staged.with_name("wheel")
    scripts, information = tree / f"{stem}.data/scripts", tree / f"{stem}.dist-info"
    scripts.mkdir(parents=True)
    shutil.copy(staged / "planforge", scripts)
    shutil.copytree(staged, information / "licenses", ignore=shutil.ignore_patterns("planforge", "*.md"))
    fields = {
        "Metadata-Version": "2.4",
        "Name": "planforge",
        "Version": own["version"],
        "Summary": own["description"],
        "License-Expression": own["license"],
        "Description-Content-Type": "text/markdown",
    }
    header = "".join(f"{name}: {value}\n" for name, value in fields.items())
    (information / "METADATA").write_bytes(f"{header}\n".encode() + (ROOT / "README.md").read_bytes())
    (information / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-{platform}\n")
    subprocess.run([sys.executable, "-m", "wheel", "pack", tree, "--dest-dir", output], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--all-features", action="store_true", help="the binary has DataFusion and Polars")
    options = parser.parse_args()
    features = ["--all-features"] if options.all_features else []
    packages = json.loads(cargo("metadata", "--format-version=1", "--all-features"))["packages"]
    own = next(package for package in packages if package["name"] == "planforge")
    platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
    options.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        staged = Path(scratch) / f"planforge-{own['version']}-{platform}"
        staged.mkdir()
        subprocess.run(["strip", "-o", staged / "planforge", options.binary], check=True)
        for name in ("LICENSE", "README.md", "CHANGELOG.md"):
            shutil.copy(ROOT / name, staged)
        (staged / "THIRD-PARTY.txt").write_text(third_party(packages, features), "utf-8")
        print("Wrote", shutil.make_archive(str(options.output / staged.name), "gztar", scratch, staged.name))
        write_wheel(staged, own, platform, options.output)


if __name__ == "__main__":
    main()
