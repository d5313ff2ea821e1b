"""Kernels whose times on an Ascend 950PR were published, rebuilt from their authors' descriptions.

Only their traffic and their work are rebuilt: what they compute is not checked.
"""
