/* Gather from data of shape [outer, size, inner]. */
KERNEL run(uint count, TENSOR(data), TENSOR(indices), TENSOR(result), uint size, uint inner, uint n_indices,
           uint has_long_indices, TENSOR(fault), uint step)
{
    uint index = get_global_id(0);
    if (index >= count)
        return;
    uint outer = index / inner / n_indices;
    uint which = index / inner % n_indices;
    long chosen = has_long_indices ? ELEMENTS(long, indices)[which] : ELEMENTS(int, indices)[which];
    if (chosen < 0)
        chosen += size;

    ELEMENT element = 0;
    if (chosen >= 0 && chosen < size)
        element = ELEMENTS(ELEMENT, data)[(outer * size + (uint)chosen) * inner + index % inner];
    else
        report_fault(ELEMENTS(uint, fault), step);
    ELEMENTS(ELEMENT, result)[index] = element;
}
