"""The user's text: syntax trees, extents and comments."""
