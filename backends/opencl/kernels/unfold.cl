/* Writes the windows of a convolution as the columns of a matrix: `width` of them, from window `first` of the
 * whole batch on. A work-item does one channel of one window. */
KERNEL run(uint count, TENSOR(input), TENSOR(matrix), nt_cl_window w, uint first, uint width)
{
    uint index = get_global_id(0);
    if (index >= count)
        return;
    uint channel = index / width;
    uint column = index % width;
    uint line = (first + column) / w.x.output;
    int out_x = (first + column) % w.x.output;
    int out_y = line % w.y.output;
    uint image = line / w.y.output;

    global const float *plane =
        ELEMENTS(float, input) + (image * w.channels + channel) * w.y.input * w.x.input;
    global float *to = ELEMENTS(float, matrix) + channel * w.y.taps * w.x.taps * width + column;
    for (int i = 0; i < w.y.taps; i++) {
        int y = tap_position(w.y, out_y, i);
        for (int j = 0; j < w.x.taps; j++) {
            int x = tap_position(w.x, out_x, j);
            bool is_real = is_inside(w.y, y) && is_inside(w.x, x);
            to[(i * w.x.taps + j) * width] = is_real ? plane[y * w.x.input + x] : 0;
        }
    }
}
