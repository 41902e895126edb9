"""Kernels that CuPy writes for the user: ElementwiseKernel, ReductionKernel and `fuse`."""
