/* Making packed weights safe for the kernels that add each two products in 16 bits. */
#include "backends/cpu/steps/int8_layer.h"

static bool row_spills(const int32_t *row, size_t width)
{
    const int8_t *weights = (const int8_t *)row;
    bool spills = false;
    for (size_t i = 0; i < width * sizeof *row; i += 2)
        spills |= nt_cpu_pair_spills(weights[i], weights[i + 1]);
    return spills;
}

/* A weight alone is always safe. */
static void move_second_weights(int32_t *row, int32_t *spilled_row, size_t width)
{
    int8_t *weights = (int8_t *)row;
    int8_t *spilled = (int8_t *)spilled_row;
    for (size_t i = 1; i < width * sizeof *row; i += 2) {
        spilled[i] = weights[i];
        weights[i] = 0;
    }
}

/* `count` is that of the earlier panels' spills, and the result has this one's too. With no `spills`, it only
 * counts. */
static size_t spill_panel(const nt_cpu_int8_layer *layer, int32_t *panel, int32_t *spills, size_t count)
{
    size_t width = layer->kernels->panel_width;
    size_t depth = nt_cpu_int8_panel_words(layer) / width - NT_CPU_PANEL_HEAD;
    size_t first = count;
    for (size_t k = 0; k < depth; k++) {
        int32_t *row = panel + (NT_CPU_PANEL_HEAD + k) * width;
        if (!row_spills(row, width))
            continue;
        if (spills) {
            int32_t *spill = spills + count * (NT_CPU_SPILL_HEAD + width);
            spill[NT_CPU_SPILL_SEGMENT] = (int32_t)(k / layer->segment_words);
            spill[NT_CPU_SPILL_WORD] = (int32_t)(k % layer->segment_words);
            move_second_weights(row, spill + NT_CPU_SPILL_HEAD, width);
        }
        count++;
    }
    panel[NT_CPU_PANEL_SPILLS * width] = (int32_t)first;
    panel[NT_CPU_PANEL_SPILLS * width + 1] = (int32_t)(count - first);
    return count;
}

static size_t spill_panels(const nt_cpu_int8_layer *layer, int32_t *panels, int32_t *spills)
{
    size_t n_panels = layer->groups * nt_cpu_divide_up(layer->columns, layer->kernels->panel_width);
    size_t count = 0;
    for (size_t i = 0; i < n_panels; i++)
        count = spill_panel(layer, panels + i * nt_cpu_int8_panel_words(layer), spills, count);
    return count;
}

nt_status nt_cpu_int8_spill(nt_cpu_arena *arena, int32_t *panels, nt_cpu_int8_layer *layer)
{
    size_t count = spill_panels(layer, panels, NULL);
    if (count == 0)
        return NT_OK;
    size_t spill_bytes = (NT_CPU_SPILL_HEAD + layer->kernels->panel_width) * sizeof(int32_t);
    int32_t *spills = count <= INT32_MAX ? nt_cpu_arena_array(arena, count, spill_bytes) : NULL;
    if (!spills)
        return NT_ERR_MEMORY;
    spill_panels(layer, panels, spills);
    layer->spills = spills;
    return NT_OK;
}
