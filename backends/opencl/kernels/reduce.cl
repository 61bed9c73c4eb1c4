/* A sum that is divided by `divisor`, or a maximum. `kept` finds a row, and `reduced` its elements. */

#define BLOCK 128 /* a long row is summed in blocks, so that rounding errors grow slowly */

KERNEL run(nt_cl_rows rows, TENSOR(input), nt_cl_walk kept, nt_cl_walk reduced, uint takes_maximum,
           uint divisor, CHAIN_PARAMETERS)
{
    local float shared[NT_CL_GROUP_SIZE];
    uint row = get_global_id(0) / rows.lanes;
    uint lane = get_global_id(0) % rows.lanes;
    uint length = row < rows.count ? rows.length : 0;
    global const float *elements = ELEMENTS(float, input) + walk_offset(kept, row);

    float result = takes_maximum ? -INFINITY : 0;
    for (uint first = lane; first < length; first += BLOCK * rows.lanes) {
        uint end = min(first + BLOCK * rows.lanes, length);
        float sum = 0;
        for (uint i = first; i < end; i += rows.lanes) {
            float value = elements[reduced.rank == 1 ? i * reduced.strides[0] : walk_offset(reduced, i)];
            if (takes_maximum)
                result = larger(result, value);
            else
                sum += value;
        }
        result += sum;
    }
    result = across_lanes(result, takes_maximum, rows.lanes, shared);
    if (lane == 0 && row < rows.count)
        finish(result / divisor, row, CHAIN_ARGUMENTS);
}
