/* Softmax and LogSoftmax. The elements of a row lie `inner` apart. */
KERNEL run(nt_cl_rows rows, TENSOR(input), uint inner, uint takes_log, CHAIN_PARAMETERS)
{
    local float shared[NT_CL_GROUP_SIZE];
    uint row = get_global_id(0) / rows.lanes;
    uint lane = get_global_id(0) % rows.lanes;
    uint length = row < rows.count ? rows.length : 0;
    uint first = row / inner * length * inner + row % inner;
    global const float *elements = ELEMENTS(float, input) + first;

    float peak = -INFINITY;
    for (uint i = lane; i < length; i += rows.lanes)
        peak = fmax(peak, elements[i * inner]);
    peak = across_lanes(peak, true, rows.lanes, shared);

    float sum = 0;
    for (uint i = lane; i < length; i += rows.lanes)
        sum += exp(elements[i * inner] - peak);
    sum = across_lanes(sum, false, rows.lanes, shared);

    for (uint i = lane; i < length; i += rows.lanes) {
        float shifted = elements[i * inner] - peak;
        finish(takes_log ? shifted - log(sum) : exp(shifted) / sum, first + i * inner, CHAIN_ARGUMENTS);
    }
}
