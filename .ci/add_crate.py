"""Usage: add_crate.py REGISTRY FILE.crate

Adds a packaged crate to a registry in a local folder, and makes that registry if need be.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any


def describe(crate: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, tarfile.open(crate) as archive:
        archive.extractall(folder, filter="data")
        command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
        return json.loads(subprocess.check_output(command, cwd=Path(folder, crate.stem)))["packages"][0]


def index_entry(package: dict[str, Any], crate: Path) -> dict[str, Any]:
    dependencies = []
    for dependency in package["dependencies"]:
        entry = {key: dependency[key] for key in ["name", "req", "features", "optional", "target"]}
        entry["kind"] = dependency["kind"] or "normal"
        entry["default_features"] = dependency["uses_default_features"]
        # Without a registry, a dependency comes from this one.
        if not dependency["name"].startswith("nvocc-"):
            entry["registry"] = dependency["source"].removeprefix("registry+")
        dependencies.append(entry)
    return {
        "name": package["name"],
        "vers": package["version"],
        "deps": dependencies,
        "features": package["features"],
        "cksum": hashlib.sha256(crate.read_bytes()).hexdigest(),
    }


def add(registry: Path, crate: Path) -> None:
    package = describe(crate)
    name = package["name"]
    entry = registry / name[:2] / name[2:4] / name
    entry.parent.mkdir(parents=True, exist_ok=True)
    entry.write_text(json.dumps(index_entry(package, crate)) + "\n")
    (registry / "config.json").write_text(json.dumps({"dl": registry.as_uri() + "/{crate}-{version}.crate"}))
    shutil.copy(crate, registry)
    git = ["git", "-c", "user.name=ci", "-c", "user.email=ci@localhost", "-c", "commit.gpgsign=false"]
    for arguments in [["init", "-q"], ["add", "."], ["commit", "-qm", name]]:
        subprocess.check_call(git + arguments, cwd=registry)


if __name__ == "__main__":
    add(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
