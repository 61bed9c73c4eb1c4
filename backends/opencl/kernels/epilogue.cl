/* Finishes a matrix product. That of a convolution is [filters, images, plane], and the result has its images
 * outermost. */
KERNEL run(uint count, TENSOR(product), uint filters, uint images, uint plane, CHAIN_PARAMETERS)
{
    uint index = get_global_id(0);
    if (index >= count)
        return;
    uint at = index;
    if (images > 1) {
        uint row = index / plane;
        at = (row % filters * images + row / filters) * plane + index % plane;
    }
    finish(ELEMENTS(float, product)[at], index, CHAIN_ARGUMENTS);
}
