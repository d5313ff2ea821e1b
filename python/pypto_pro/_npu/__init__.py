"""A stand-in for the `npu` device, `torch_npu` and `pypto`, for scripts written for the chip.

It comes in three steps, so that a program pays only for what it uses:

1. `import_hook` is installed, and imports nothing.
2. Once torch is imported, `registration` gives it the name `npu` and the module `torch.npu`.
3. When the first tensor goes to the device, `activation` gives that device its operators.
"""
