"""The dtypes of operators under `torch.autocast("npu")`: those that torch gives them on its own accelerators."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from pypto_pro._npu import backend

_IN_LOW_PRECISION = """
    matmul mm mv bmm addmm addmv addr addbmm baddbmm linear einsum linalg_vecdot linalg_multi_dot chain_matmul
    convolution conv_tbc prelu scaled_dot_product_attention
    lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell _thnn_fused_lstm_cell _thnn_fused_gru_cell
"""
_IN_FP32 = """
    acos asin cosh sinh tan erfinv exp expm1 log log10 log2 log1p reciprocal rsqrt softplus
    pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar
    sum sum.dim_IntList prod prod.dim_int cumsum cumprod logsumexp softmax.int log_softmax.int
    layer_norm native_layer_norm rms_norm group_norm renorm cosine_similarity dist pdist cdist
    norm.Scalar norm.ScalarOpt_dim frobenius_norm.dim nuclear_norm nuclear_norm.dim
    linalg_vector_norm linalg_matrix_norm linalg_matrix_norm.str_ord
    cross_entropy_loss nll_loss nll_loss2d poisson_nll_loss kl_div binary_cross_entropy_with_logits
    l1_loss smooth_l1_loss huber_loss mse_loss cosine_embedding_loss hinge_embedding_loss margin_ranking_loss
    multilabel_margin_loss soft_margin_loss triplet_margin_loss multi_margin_loss
    upsample_nearest1d upsample_nearest2d upsample_nearest3d upsample_linear1d upsample_bilinear2d
    upsample_trilinear3d upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa
    _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d
"""
_IN_THE_WIDEST = "addcdiv addcmul atan2 bilinear cross dot vdot tensordot grid_sampler index_put scatter_add"

_Policy = Callable[[Any], torch.dtype]


def _is_eligible(value: Any) -> bool:
    is_float = isinstance(value, torch.Tensor) and value.is_floating_point()
    return is_float and value.device.type == "npu" and value.dtype != torch.float64


def _low_precision(operands: Any) -> torch.dtype:
    return torch.get_autocast_dtype("npu")


def _fp32(operands: Any) -> torch.dtype:
    return torch.float32


def _widest(operands: Any) -> torch.dtype:
    dtypes = [value.dtype for value in tree_leaves(operands) if _is_eligible(value)]
    return functools.reduce(torch.promote_types, dtypes, _low_precision(operands))


def _run(operator: Any, policy: _Policy, /, *args: Any, **kwargs: Any) -> Any:
    with torch.autocast("npu", enabled=False):
        # An operator that is given its result's dtype needs no choice of ours.
        if not any(isinstance(value, torch.dtype) for value in (*args, *kwargs.values())):
            dtype = policy(args)
            args = tree_map(lambda value: value.to(dtype) if _is_eligible(value) else value, args)
        return operator(*args, **kwargs)


def register() -> None:
    key = f"Autocast{backend.DISPATCH_KEY}"
    backend.pass_through(key)
    for names, policy in ((_IN_LOW_PRECISION, _low_precision), (_IN_FP32, _fp32), (_IN_THE_WIDEST, _widest)):
        for name in names.split():
            backend.implement(name, functools.partial(_run, backend.find_operator(name), policy), key)
