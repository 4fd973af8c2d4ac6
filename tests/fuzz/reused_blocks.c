/*
 * Wraps the writer's block allocation at link time, to reuse blocks. A block takes a megabyte, and
 * AddressSanitizer takes longer to prepare a few blocks than a small import takes to run.
 */
#include <pthread.h>

#include "report/format/block.h"

struct block *create_new(enum table table) __asm__("__real_block_create");
struct block *create_or_reuse(enum table table) __asm__("__wrap_block_create");
void keep(struct block *block) __asm__("__wrap_block_free");

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct block *kept[TABLE_COUNT];

struct block *create_or_reuse(enum table table)
{
    pthread_mutex_lock(&mutex);

    struct block *block = kept[table];

    if (block)
        kept[table] = block->next;
    pthread_mutex_unlock(&mutex);
    if (!block)
        return create_new(table);
    *block = (struct block){
        .table = table, .column_count = block->column_count, .filled_columns = block->column_count};
    return block;
}

void keep(struct block *block)
{
    if (!block)
        return;
    buffer_free(&block->text);
    pthread_mutex_lock(&mutex);
    block->next = kept[block->table];
    kept[block->table] = block;
    pthread_mutex_unlock(&mutex);
}
