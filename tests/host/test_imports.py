"""When the stand-in appears, and what it leaves alone. Each test needs an interpreter of its own."""

import ast
import graphlib
from pathlib import Path

import pytest

import pypto_pro
from support.host import KERNEL_SOURCE, python, write_program

USE = """
    import torch
    torch.ones(1, requires_grad=True).sum().backward()
    x = torch.ones(2, device="npu:0", requires_grad=True)
    (2 * x).sum().backward()
    assert x.grad.tolist() == [2, 2] and x.device.type == "npu" and "Ascend950" in torch.npu.get_device_name()
"""


@pytest.mark.parametrize("first", ["torch, pypto_pro", "pypto_pro, torch"])
def test_plain_python_once_pypto_pro_is_imported(first, tmp_path):
    python(write_program(tmp_path, f"import {first}", USE))


def test_importing_pypto_pro_imports_no_torch():
    python("-c", "import sys, pypto_pro.language, pypto; assert 'torch' not in sys.modules")


def test_real_packages_are_not_shadowed(tmp_path):
    for name in ("torch_npu", "pypto"):
        write_program(tmp_path, "REAL = True", name=f"{name}.py")
    checks = (
        "import torch, torch_npu, pypto; assert torch_npu.REAL and pypto.REAL and not hasattr(torch, 'npu')"
    )
    python(write_program(tmp_path, "import pypto_pro", checks))


def test_a_bare_folder_of_the_same_name_keeps_its_modules(tmp_path):
    (tmp_path / "pypto").mkdir()
    write_program(tmp_path / "pypto", "VALUE = 1", name="notes.py")
    python(
        write_program(tmp_path, "import pypto_pro, pypto.notes; assert pypto.notes.VALUE and pypto.options")
    )


def test_a_program_on_the_cpu_is_left_alone(tmp_path):
    program = """
        import os, sys
        import pypto_pro, torch

        assert not torch.accelerator.is_available() or torch.accelerator.current_accelerator().type != "npu"
        assert len(list(torch.utils.data.DataLoader(torch.arange(4), pin_memory=True))) == 4
        assert type(torch.Generator()) is type(torch.default_generator)
        with torch.random.fork_rng():
            torch.manual_seed(1)
        weight = torch.ones(1, requires_grad=True)
        weight.sum().backward()
        torch.optim.SGD([weight]).step()
        if os.fork() == 0:
            weight.sum().backward()
            os._exit(0)
        assert os.wait()[1] == 0
        assert "pypto_pro._npu.operators" not in sys.modules
    """
    python(write_program(tmp_path, program))


@pytest.mark.parametrize(
    ("obstacle", "reason"),
    [
        ("del torch._C._acc", "install torch 2.13"),
        ("torch.utils.rename_privateuse1_backend('other')", "`other`"),
    ],
)
def test_npu_is_refused_where_torch_cannot_have_the_device(obstacle, reason, tmp_path):
    program = f"""
        out = torch.zeros(1, dtype=torch.int64)
        fill(out, 3)
        assert out.item() == 3 and not torch.npu.is_available()
        for use in (
            "import torch_npu", "out.npu()", "out.to('npu:0')", "torch.zeros(1, device='npu')", "torch.device('npu')",
            "torch.npu.set_device(0)", "torch.nn.Linear(1, 1).npu()",
        ):
            try:
                exec(use)
            except (ImportError, RuntimeError) as refusal:
                assert {reason!r} in str(refusal), use
            else:
                raise AssertionError(use)
    """
    python(write_program(tmp_path, f"import torch\n{obstacle}", KERNEL_SOURCE, program))


# No test machine has a GPU. What breaks `backward` on one is that the slot for a foreign device is filled.
BESIDE_A_GPU = """
    import os, sys, torch
    torch._C._accelerator_getAccelerator = lambda: torch.device("cuda")
    torch.cuda.device_count = lambda: 1

    def is_registered():
        return torch._C._get_privateuse1_backend_name() == "npu"
"""


def test_beside_a_gpu_the_device_is_registered_only_when_asked_for(tmp_path):
    program = """
        from pypto_pro._npu import import_hook

        fill(torch.zeros(1, dtype=torch.int64), 3)
        assert not hasattr(torch.npu, "__wrapped__") and not hasattr(torch.npu, "something_else")
        assert not is_registered() and not torch._C._len_torch_function_stack()
        for request in (
            "import torch_npu", "torch.npu.set_device(0)", "torch.ones(1).npu()", "torch.nn.Linear(1, 1).npu()",
            "import_hook.expect_chip_scripts(); torch.ones(1); assert not is_registered()",  # as our commands do
        ):
            if os.fork() == 0:
                exec(request)
                out = torch.zeros(1, dtype=torch.int64, device="npu:0")
                fill(out.npu(), 5)
                os._exit(not (is_registered() and out.item() == 5 and "Ascend950" in torch.npu.get_device_name()))
            assert os.wait()[1] == 0, request
    """
    python(write_program(tmp_path, BESIDE_A_GPU, KERNEL_SOURCE, program))


@pytest.mark.parametrize("package", ["_npu", "_profile"])
def test_the_modules_of_a_package_import_each_other_in_no_circle(package):
    imports = {}
    for file in (Path(pypto_pro.__file__).parent / package).glob("*.py"):
        nodes = [node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.ImportFrom)]
        names = [f"{node.module}.{alias.name}" for node in nodes for alias in node.names]
        imports[file.stem] = {
            name.split(".")[2] for name in names if name.startswith(f"pypto_pro.{package}.")
        }
    assert set(graphlib.TopologicalSorter(imports).static_order()) == imports.keys()
