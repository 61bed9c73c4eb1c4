#include "runtime/frame.h"

static void destroy(nt_frame *frame)
{
    const nt_allocator *allocator = &frame->arena.allocator;
    nt_free(allocator, frame->scratch.data);
    nt_free(allocator, frame->key.data);
    nt_recycler_destroy(&frame->temporaries);
    nt_arena_clear(&frame->arena);
    nt_free(allocator, frame);
}

static nt_status make_tensors(nt_arena *arena, size_t count, nt_tensor ***tensors)
{
    *tensors = nt_arena_alloc(arena, count, sizeof(nt_tensor *));
    if (!*tensors)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        NT_TRY(nt_tensor_new(&arena->allocator, NT_UINT8, 1, &(int64_t){ 0 }, &(*tensors)[i]));
        NT_TRY(nt_arena_keep_tensor(arena, (*tensors)[i]));
    }
    return NT_OK;
}

static nt_status fill(const nt_schedule *schedule, nt_frame *frame)
{
    const nt_lowered *lowered = schedule->lowered;
    nt_arena *arena = &frame->arena;
    frame->inputs = nt_arena_alloc(arena, lowered->inputs.count, sizeof(nt_view *));
    frame->outputs = nt_arena_alloc(arena, lowered->flow.outputs.count, sizeof(nt_tensor *));
    frame->views = nt_arena_alloc(arena, lowered->flow.edges.count, sizeof(nt_view *));
    frame->operands = nt_arena_alloc(arena, schedule->most_operands, sizeof(nt_view *));
    frame->registers = nt_arena_alloc(arena, schedule->most_registers, sizeof(nt_view *));
    frame->padded_views = nt_arena_alloc(arena, schedule->most_padded, sizeof(nt_view *));
    if (!frame->padded_views || !frame->inputs || !frame->outputs || !frame->views || !frame->operands ||
        !frame->registers)
        return NT_ERR_MEMORY;
    NT_TRY(make_tensors(arena, schedule->most_padded, &frame->padded));
    NT_TRY(make_tensors(arena, schedule->n_slots, &frame->slots));
    return make_tensors(arena, schedule->most_variable_tensors, &frame->variables);
}

static nt_status create(const nt_schedule *schedule, nt_frame **frame)
{
    nt_frame *made = nt_alloc(&schedule->arena.allocator, 1, sizeof *made);
    if (!made)
        return NT_ERR_MEMORY;
    nt_arena_init(&made->arena, &schedule->arena.allocator);
    nt_recycler_init(&made->temporaries, &made->arena.allocator);
    nt_status status = fill(schedule, made);
    if (status == NT_OK)
        *frame = made;
    else
        destroy(made);
    return status;
}

nt_status nt_frame_take(nt_schedule *schedule, nt_frame **frame)
{
    pthread_mutex_lock(&schedule->lock);
    *frame = schedule->idle_frames;
    if (*frame)
        schedule->idle_frames = (*frame)->next;
    pthread_mutex_unlock(&schedule->lock);
    return *frame ? NT_OK : create(schedule, frame);
}

void nt_frame_put_back(nt_schedule *schedule, nt_frame *frame)
{
    memset((void *)frame->inputs, 0, schedule->lowered->inputs.count * sizeof(nt_view *));
    memset((void *)frame->outputs, 0, schedule->lowered->flow.outputs.count * sizeof(nt_tensor *));
    pthread_mutex_lock(&schedule->lock);
    frame->next = schedule->idle_frames;
    schedule->idle_frames = frame;
    pthread_mutex_unlock(&schedule->lock);
}

void nt_frames_destroy(nt_schedule *schedule)
{
    while (schedule->idle_frames) {
        nt_frame *frame = schedule->idle_frames;
        schedule->idle_frames = frame->next;
        destroy(frame);
    }
}

nt_status nt_frame_reserve(const nt_frame *frame, nt_buffer *buffer, size_t bytes)
{
    if (buffer->data && bytes <= buffer->capacity)
        return NT_OK;
    nt_free(&frame->arena.allocator, buffer->data);
    buffer->data = nt_alloc_buffer(&frame->arena.allocator, bytes);
    buffer->capacity = bytes;
    return buffer->data ? NT_OK : NT_ERR_MEMORY;
}
