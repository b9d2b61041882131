"""The executor: it runs PTX exactly, on the CPU, and knows no invented value, language or rule."""
