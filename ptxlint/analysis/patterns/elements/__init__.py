"""Which accesses are the fields of one array element, and could have been one wide access.

    ld.f32 [in + 16*i]       The scale of the index that differs between lanes is the element's size, and the
    ld.f32 [in + 16*i + 4]   constant says which element and which field. Accesses count together if they have the
    ...                      same terms, always run together, and no barrier, call or atomic comes between them.

A pointer is taken to lead to the start of an element. `splits` groups the accesses, and asks `structs`, `numba_arrays`
and `untyped` in turn what each group is.
"""
