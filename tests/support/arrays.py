"""The same array, as each library that kernels take would pass it."""

import torch


class Foreign:
    """An array of a library that we know only through DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OlderForeign(Foreign):
    def __init__(self, array):
        self.__dlpack__ = lambda stream=None: array.__dlpack__()


LIBRARIES = {
    "numpy": lambda array: array,
    "torch": torch.from_numpy,
    "npu": lambda array: torch.from_numpy(array).npu(),
    "dlpack": Foreign,
    "older dlpack": OlderForeign,
}
