#include "backends/cpu/steps/pointwise.h"

#include "backends/cpu/steps/conv.h"
#include "backends/cpu/steps/window.h"

bool nt_cpu_is_pointwise(const nt_cpu_step *step)
{
    return step && step->op == &nt_cpu_conv_direct.op &&
           ((const nt_cpu_layer *)step->compiled)->groups == 1 &&
           nt_cpu_attr_is_all(step->node, "kernel_shape", 1) &&
           nt_cpu_attr_is_all(step->node, "strides", 1) && nt_cpu_has_no_padding(step->node);
}

nt_cpu_epilogue nt_cpu_own_epilogue(const nt_cpu_layer *layer, size_t channel)
{
    nt_cpu_epilogue whole = { .bias = layer->bias, .clamp = layer->clamp, .activation = layer->activation };
    return nt_cpu_epilogue_at(whole, channel, 0);
}

void nt_cpu_multiply_pixels(const nt_cpu_kernels *kernels, const nt_cpu_pixel_product *product)
{
    const nt_cpu_layer *layer = product->layer;
    const float *rows[NT_CPU_MOST_BLOCK_ROWS];
    nt_cpu_gemm gemm = nt_cpu_plain_gemm(NULL, 0, layer->depth);
    gemm.rows = rows;
    gemm.panels = layer->weights + product->columns.first * layer->depth;
    gemm.columns = product->columns.count;
    gemm.upcoming = product->upcoming;
    gemm.pitch = product->pitch;
    nt_cpu_epilogue epilogue = nt_cpu_own_epilogue(layer, product->columns.first);
    epilogue.residual = product->residual;
    for (size_t done = 0; done < product->pixels; done += gemm.n_rows) {
        gemm.n_rows = nt_cpu_even_share(product->pixels - done, NT_CPU_MOST_BLOCK_ROWS);
        for (size_t i = 0; i < gemm.n_rows; i++)
            rows[i] = product->in + (done + i) * layer->depth;
        gemm.out = product->out + done * gemm.pitch;
        gemm.epilogue = nt_cpu_epilogue_at(epilogue, 0, done * gemm.pitch);
        kernels->gemm(&gemm);
    }
}
