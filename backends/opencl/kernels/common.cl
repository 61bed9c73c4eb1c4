/* What every kernel starts with. Each file beside this one is a program with one kernel, `run`. One that
 * computes hands each element of its result to `finish`, which chain.c writes for the ops that are fused. */

/* Results share one scratch buffer, so a tensor is a buffer and an offset in bytes. */
#define TENSOR(name) global uchar *name, ulong name##_offset
#define ELEMENTS(type, name) ((global type *)(name + name##_offset))

#define KERNEL kernel __attribute__((reqd_work_group_size(NT_CL_GROUP_SIZE, 1, 1))) void

uint along(nt_cl_stretch stretch, uint index)
{
    return index / stretch.divisor % stretch.size * stretch.stride;
}

int walk_offset(nt_cl_walk walk, uint index)
{
    int offset = 0;
    for (int axis = 0; axis < NT_CL_MAX_RANK; axis++) {
        if (axis < walk.rank) {
            offset += (int)(index % walk.sizes[axis]) * walk.strides[axis];
            index /= walk.sizes[axis];
        }
    }
    return offset;
}

/* Where a tap falls in the input; perhaps outside it. */
int tap_position(nt_cl_slide slide, int output, int tap)
{
    return output * slide.stride - slide.before + tap * slide.dilation;
}

bool is_inside(nt_cl_slide slide, int position)
{
    return position >= 0 && position < slide.input;
}

/* Unlike fmax and fmin, these pass NaN on. */
float larger(float a, float b)
{
    return a < b || isnan(b) ? b : a;
}

float smaller(float a, float b)
{
    return a > b || isnan(b) ? b : a;
}

float round_to_half(float x)
{
    ushort bits;
    vstore_half_rte(x, 0, (private half *)&bits);
    return vload_half(0, (private half *)&bits);
}

/* `step` counts from 1. Of several steps that fail, the first is kept. */
void report_fault(global uint *fault, uint step)
{
    if (*fault == 0)
        *fault = step;
}

long divide_integers(long a, long b, global uint *fault, uint step)
{
    if (b == 0)
        report_fault(fault, step);
    bool would_trap = b == 0 || b == -1;
    return would_trap ? (long)(0 - (ulong)a) : a / (would_trap ? 1 : b);
}

/* Gives each lane of a row the sum, or the maximum, of them all. The whole work-group must call it. */
float across_lanes(float value, bool takes_maximum, uint lanes, local float *shared)
{
    uint id = get_local_id(0);
    shared[id] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint first = id - id % lanes;
    float all = shared[first];
    for (uint lane = 1; lane < lanes; lane++)
        all = takes_maximum ? larger(all, shared[first + lane]) : all + shared[first + lane];
    barrier(CLK_LOCAL_MEM_FENCE);
    return all;
}
