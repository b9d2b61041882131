"""A path to PTX modules and what is known of them."""
