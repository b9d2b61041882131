"""Invents launches, arguments and data for what is not known of them. Nothing here runs a kernel."""
