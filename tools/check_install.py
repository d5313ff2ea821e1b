"""Installs a wheel, an sdist or a git URL into an empty environment, and uses it away from the checkout.

Usage: check_install.py SOURCE
"""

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


def check(source: str, folder: Path) -> None:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["PYPTO_PRO_CACHE_DIR"] = str(folder / "cache")

    def run(program: str, *arguments: str | Path, **settings: str) -> None:
        command = [folder / "venv" / "bin" / program, *arguments]
        subprocess.run(command, cwd=folder, env=environment | settings, check=True, stdout=subprocess.DEVNULL)

    venv.create(folder / "venv", with_pip=True)
    run("python", "-m", "pip", "install", source)
    run("python", "-c", CONTENTS)
    run("pypto-pro", "info")
    run("pypto-pro", "check", shutil.copy(EXAMPLES / "layer_norm.py", folder))
    run("python", "-m", "pip", "install", "ml_dtypes")  # only now, as the package must not need it
    examples = [path for path in sorted(EXAMPLES.glob("*.py")) if b"import torch" not in path.read_bytes()]
    for example in examples:
        run("pypto-pro", "run", shutil.copy(example, folder), PYPTO_PRO_ENGINE="jit")
    print(f"{source} ran {len(examples)} examples without torch")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check(sys.argv[1] if "://" in sys.argv[1] else os.path.abspath(sys.argv[1]), Path(scratch))
