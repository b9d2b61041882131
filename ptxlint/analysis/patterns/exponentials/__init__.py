"""Exponentials whose overflow spoils a result.

exponents    what the form of an exponent says of its size
infinities   which exponentials may be infinite, and what that makes infinite
forms        the quotients, logarithms, products and differences that an infinity spoils
protections  the branches and selects that keep it from them
overflows    which of them to report
"""
