"""Out of scope, while the vendor's interface keeps changing."""

raise ModuleNotFoundError(
    "`pypto_pro.language.distribute`, for kernels that reach another card's memory, is not supported by "
    "pypto-pro-cpu; exchange tensors between launches, with torch.distributed",
    name=__name__,
)
