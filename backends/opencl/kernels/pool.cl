/* MaxPool and AveragePool. With ceil_mode a window may hang beyond the pads, and those taps never count. */
KERNEL run(uint count, TENSOR(input), nt_cl_window w, uint takes_maximum, uint counts_pads, CHAIN_PARAMETERS)
{
    uint index = get_global_id(0);
    if (index >= count)
        return;
    uint line = index / w.x.output;
    int out_x = index % w.x.output;
    int out_y = line % w.y.output;
    global const float *plane = ELEMENTS(float, input) + line / w.y.output * w.y.input * w.x.input;

    float result = takes_maximum ? -INFINITY : 0;
    int taps = 0;
    for (int i = 0; i < w.y.taps; i++) {
        int y = tap_position(w.y, out_y, i);
        for (int j = 0; j < w.x.taps; j++) {
            int x = tap_position(w.x, out_x, j);
            if (is_inside(w.y, y) && is_inside(w.x, x)) {
                float value = plane[y * w.x.input + x];
                result = takes_maximum ? larger(result, value) : result + value;
                taps++;
            } else if (counts_pads && y < w.y.input + w.y.after && x < w.x.input + w.x.after) {
                taps++;
            }
        }
    }
    finish(takes_maximum ? result : result / taps, index, CHAIN_ARGUMENTS);
}
