/* Copies between strided tensors. ELEMENT is an unsigned type of the elements' size. */
KERNEL run(uint count, TENSOR(from), nt_cl_walk reading, TENSOR(to), nt_cl_walk writing)
{
    uint index = get_global_id(0);
    if (index >= count)
        return;
    global ELEMENT *target = ELEMENTS(ELEMENT, to) + walk_offset(writing, index);
    *target = ELEMENTS(ELEMENT, from)[walk_offset(reading, index)];
}
