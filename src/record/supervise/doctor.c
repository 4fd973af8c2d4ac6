#include "record/supervise/doctor.h"

#include "record/area.h"

void doctor_examine(const struct collector_list *list,
                    void (*tell)(void *context, const char *check, const struct coverage *result),
                    void *context)
{
    struct area area = UNUSED_AREA;

    area_create(&area, list, COLLECTOR_BIT(list->count) - 1);
    /* Remove the area's file now. No agent needs it, and an interrupt would leave it behind. */
    area_stop(&area);
    for (int id = 0; id < list->count; id++)
        list->items[id]->examine(&(struct examination){list->items[id], .area = &area,
                                                       .obstacle = area_obstacle(&area, id),
                                                       .tell = tell, .context = context});
    area_free(&area);
}
