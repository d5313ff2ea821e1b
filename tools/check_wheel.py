"""Installs a wheel into an empty environment and uses it there, away from the checkout and without torch."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"

CONTENTS = """
import importlib.resources, importlib.util, pypto_pro, pypto
assert importlib.util.find_spec("torch") is None
assert importlib.util.find_spec("torch_npu") and importlib.util.find_spec("pytest_pypto_pro")
package = importlib.resources.files("pypto_pro")
assert (package / "py.typed").is_file() and (package / "language" / "__init__.pyi").is_file()
"""


def check(wheel: Path, folder: Path) -> None:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["PYPTO_PRO_CACHE_DIR"] = str(folder / "cache")

    def run(program: str, *arguments: str | Path, **settings: str) -> None:
        command = [folder / "venv" / "bin" / program, *arguments]
        subprocess.run(command, cwd=folder, env=environment | settings, check=True, stdout=subprocess.DEVNULL)

    venv.create(folder / "venv", with_pip=True)
    run("python", "-m", "pip", "install", wheel)
    run("python", "-c", CONTENTS)
    run("pypto-pro", "info")
    examples = [path for path in sorted(EXAMPLES.glob("*.py")) if b"import torch" not in path.read_bytes()]
    for example in examples:
        run("pypto-pro", "run", shutil.copy(example, folder), PYPTO_PRO_ENGINE="jit")
    print(f"{wheel.name} ran {len(examples)} examples without torch")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(sys.argv[1]).resolve(), Path(scratch))
