"""Facts: accesses, their addresses, and which may overlap."""
