"""Which code is a math library's or the compiler's, and not the user's."""
