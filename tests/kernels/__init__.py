"""Tests on other kernels than the host's, under QEMU."""
