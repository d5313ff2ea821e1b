"""When the stand-in appears, and what it leaves alone. Each test needs an interpreter of its own."""

import pytest

from support.host import python, write_program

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


@pytest.mark.parametrize("obstacle", ["del torch._C._acc", "torch.utils.rename_privateuse1_backend('other')"])
def test_npu_means_the_cpu_where_torch_cannot_have_the_device(obstacle, tmp_path):
    program = f"""
        import torch
        {obstacle}
        import pypto_pro, torch_npu

        torch.npu.set_device("npu:1")
        host = torch.zeros(2)
        for moved in (host.npu(), host.to("npu:1"), torch.zeros(2, device="npu")):
            assert moved.add_(1).tolist() == [1, 1]
        assert host.sum() == 0
    """
    python(write_program(tmp_path, program))
