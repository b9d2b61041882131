"""Runs one block on the CPU. What it yields is a witness or an estimate, never a fact."""
