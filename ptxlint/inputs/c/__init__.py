"""What CUDA C++ and OpenCL C share: a project, its build's flags, its headers, and the kernels that it defines."""
