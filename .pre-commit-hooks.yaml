# require_serial: ptxlint shares the work out itself, with one Numba process and one report for all the files.
- id: ptxlint
  name: ptxlint (PTX)
  description: Check PTX files. Installs no toolchain.
  entry: ptxlint check
  language: python
  files: (?i)\.ptx$
  require_serial: true

- id: ptxlint-cuda
  name: ptxlint (CUDA C++)
  description: Check CUDA C++ kernels, and headers through the files that include them. Installs NVIDIA's nvcc.
  entry: ptxlint check
  language: python
  additional_dependencies: [".[cuda]"]
  files: (?i)\.(cu|cuh|h|hh|hpp|hxx|inl)$
  require_serial: true

- id: ptxlint-numba
  name: ptxlint (Python)
  description: Check kernels in Python files and notebooks. Installs numba-cuda and NVIDIA's compilers.
  entry: ptxlint check
  language: python
  additional_dependencies: [".[numba]"]
  files: (?i)\.(py|ipynb)$
  require_serial: true
