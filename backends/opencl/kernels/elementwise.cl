/* A chain with nothing ahead of it. */
KERNEL run(uint count, CHAIN_PARAMETERS)
{
    uint index = get_global_id(0);
    if (index < count)
        finish(0, index, CHAIN_ARGUMENTS);
}
