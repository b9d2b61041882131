"""Turns a cause's remedy into edits, checks them by compiling again, and applies them."""
