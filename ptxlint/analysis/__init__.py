"""Lazy analyses of one kernel. Each answers questions; none words a finding."""
