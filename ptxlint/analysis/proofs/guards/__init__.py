"""Where a kernel, as it is written, contradicts its own guard."""
