"""NVIDIA Warp kernels, compiled by the user's own Warp for no device."""
