/* A convolution in groups, depthwise ones among them. A work-item sums one element of the result. */
KERNEL run(uint count, TENSOR(input), TENSOR(weights), nt_cl_window w, uint filters, uint groups,
           CHAIN_PARAMETERS)
{
    uint index = get_global_id(0);
    if (index >= count)
        return;
    uint line = index / w.x.output;
    int out_x = index % w.x.output;
    int out_y = line % w.y.output;
    uint filter = line / w.y.output % filters;
    uint image = line / w.y.output / filters;
    uint depth = w.channels / groups;
    uint first_channel = image * w.channels + filter / (filters / groups) * depth;

    float sum = 0;
    for (uint channel = 0; channel < depth; channel++) {
        global const float *plane =
            ELEMENTS(float, input) + (first_channel + channel) * w.y.input * w.x.input;
        global const float *taps =
            ELEMENTS(float, weights) + (filter * depth + channel) * w.y.taps * w.x.taps;
        for (int i = 0; i < w.y.taps; i++) {
            int y = tap_position(w.y, out_y, i);
            for (int j = 0; j < w.x.taps; j++) {
                int x = tap_position(w.x, out_x, j);
                if (is_inside(w.y, y) && is_inside(w.x, x))
                    sum += plane[y * w.x.input + x] * taps[i * w.x.taps + j];
            }
        }
    }
    finish(sum, index, CHAIN_ARGUMENTS);
}
