"""A kernel's code as a graph in SSA form, and its structure. All of it is fact."""
