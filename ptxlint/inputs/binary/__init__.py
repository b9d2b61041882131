"""PTX inside objects, executables, libraries, fatbins, cubins and wheels. No NVIDIA tool is needed."""
