"""The work of the SIMT group, for torch, torch.compile, Numba and PoCL."""

from __future__ import annotations

import warnings

import numba
import numpy as np
import torch

from benchmarks.peers.opencl import pocl_peer
from benchmarks.peers.tools import Peers, compiled

_strict = numba.njit(parallel=True, cache=True)


@_strict
def saxpy_loop(a, x, y, out):
    for i in numba.prange(out.size):
        out[i] = a * x[i] + y[i]


def saxpy(a: np.float32, x: np.ndarray, y: np.ndarray, out: np.ndarray) -> Peers:
    tx, ty, tout = map(torch.from_numpy, (x, y, out))
    source = """__kernel void saxpy(float a, __global float* x, __global float* y, __global float* out) {
        size_t i = get_global_id(0); out[i] = a * x[i] + y[i]; }"""
    return {
        "torch": lambda: torch.add(ty, tx, alpha=1.5, out=tout),
        "torch.compile": compiled(lambda x, y: 1.5 * x + y, [tout], tx, ty),
        "Numba": lambda: saxpy_loop(a, x, y, out),
        **pocl_peer(source, out.size, None, a, x, y, out),
    }


@_strict
def gather_loop(table, index, out):
    for i in numba.prange(out.size):
        out[i] = table[index[i]]


def gather(table: np.ndarray, index: np.ndarray, out: np.ndarray) -> Peers:
    tensors = [torch.from_numpy(array) for array in (table, index, out)]
    source = """__kernel void gather(__global float* table, __global int* index, __global float* out) {
        size_t i = get_global_id(0); out[i] = table[index[i]]; }"""
    return {
        "torch": lambda: torch.index_select(tensors[0], 0, tensors[1], out=tensors[2]),
        "torch.compile": compiled(lambda table, index: table[index], tensors[2:], *tensors[:2]),
        "Numba": lambda: gather_loop(table, index, out),
        **pocl_peer(source, out.size, None, table, index, out),
    }


@_strict
def spmv_loop(starts, columns, values, x, out):
    for row in numba.prange(out.size):
        total = np.float32(0)
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        out[row] = total


def spmv(*arrays: np.ndarray) -> Peers:
    rows, tensors = arrays[-1].size, [torch.from_numpy(array) for array in arrays]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        matrix = torch.sparse_csr_tensor(*tensors[:3], size=(rows, rows))
    source = """__kernel void spmv(__global int* starts, __global int* columns, __global float* values,
                                   __global float* x, __global float* out) {
        size_t row = get_global_id(0); float total = 0;
        for (int k = starts[row]; k < starts[row + 1]; ++k) total += values[k] * x[columns[k]];
        out[row] = total; }"""
    return {
        "torch": lambda: torch.mv(matrix, tensors[3], out=tensors[4]),
        "Numba": lambda: spmv_loop(*arrays),
        **pocl_peer(source, rows, None, *arrays),
    }


@_strict
def histogram_loop(data, bins, threads):
    private = np.zeros((threads, 256), np.int32)
    share = data.size // threads
    for thread in numba.prange(threads):
        own = private[thread]
        for value in data[thread * share : data.size if thread == threads - 1 else (thread + 1) * share]:
            own[value] += 1
    bins[:] = private.sum(axis=0)


def histogram(data: np.ndarray, bins: np.ndarray, shares: int) -> Peers:
    tdata = torch.from_numpy(data)
    source = """__kernel void histogram(__global int* data, __global int* bins, int share) {
        int own[256] = {0};
        for (size_t i = get_global_id(0) * share, end = i + share; i < end; ++i) ++own[data[i]];
        for (int bin = 0; bin < 256; ++bin) atomic_add(&bins[bin], own[bin]); }"""
    return {
        "torch": lambda: torch.bincount(tdata, minlength=256),
        "Numba": lambda: histogram_loop(data, bins, numba.get_num_threads()),
        **pocl_peer(
            source, shares, 1, data, bins, np.int32(data.size // shares), before=lambda: bins.fill(0)
        ),
    }


def group_sums(x: np.ndarray, out: np.ndarray) -> Peers:
    source = """__kernel void sums(__global float* x, __global float* out) {
        __local float shared[256]; int t = get_local_id(0);
        shared[t] = x[get_global_id(0)]; barrier(CLK_LOCAL_MEM_FENCE);
        for (int h = 128; h > 0; h /= 2) { if (t < h) shared[t] += shared[t + h]; barrier(CLK_LOCAL_MEM_FENCE); }
        if (t == 0) out[get_group_id(0)] = shared[0]; }"""
    return pocl_peer(source, x.size, 256, x, out)


@_strict
def mandelbrot_loop(out, scale, limit):
    side, f = out.shape[1], np.float32
    for row in numba.prange(side):
        for col in range(side):
            cx, cy = f(col) * scale - f(2), f(row) * scale - f(1.5)
            x, y, count = f(0), f(0), 0
            while count < limit and x * x + y * y <= f(4):
                x, y = x * x - y * y + cx, f(2) * x * y + cy
                count += 1
            out[row, col] = count


def mandelbrot(out: np.ndarray, scale: np.float32, limit: int) -> Peers:
    side = len(out)
    source = """#pragma OPENCL FP_CONTRACT OFF
        __kernel void mandelbrot(__global int* out, int side, float scale, int limit) {
        int pixel = get_global_id(0), count = 0;
        float cx = pixel % side * scale - 2.0f, cy = pixel / side * scale - 1.5f, x = 0, y = 0;
        while (count < limit && x * x + y * y <= 4.0f) { float t = x * x - y * y + cx; y = 2.0f * x * y + cy; x = t; ++count; }
        out[pixel] = count; }"""
    return {
        "Numba": lambda: mandelbrot_loop(out, scale, limit),
        **pocl_peer(source, side * side, None, out, np.int32(side), scale, np.int32(limit)),
    }
