/* LayerNormalization, up to its scale and bias. The variance has a pass of its own, so a large mean can't
 * drown it. */
KERNEL run(nt_cl_rows rows, TENSOR(input), float epsilon, CHAIN_PARAMETERS)
{
    local float shared[NT_CL_GROUP_SIZE];
    uint row = get_global_id(0) / rows.lanes;
    uint lane = get_global_id(0) % rows.lanes;
    uint length = row < rows.count ? rows.length : 0;
    global const float *elements = ELEMENTS(float, input) + row * length;

    float sum = 0;
    for (uint i = lane; i < length; i += rows.lanes)
        sum += elements[i];
    float mean = across_lanes(sum, false, rows.lanes, shared) / rows.length;

    float squares = 0;
    for (uint i = lane; i < length; i += rows.lanes)
        squares += (elements[i] - mean) * (elements[i] - mean);
    float factor = 1 / sqrt(across_lanes(squares, false, rows.lanes, shared) / rows.length + epsilon);

    for (uint i = lane; i < length; i += rows.lanes)
        finish((elements[i] - mean) * factor, row * length + i, CHAIN_ARGUMENTS);
}
