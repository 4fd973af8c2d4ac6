/* VTune's result folders. In a pattern, @@@ is the next number and {at} the analysis. */
#ifndef KYMOPROF_COMPAT_VTUNE_RESULTS_H
#define KYMOPROF_COMPAT_VTUNE_RESULTS_H

#include "compat/common/files.h"

#define VTUNE_DEFAULT_RESULT "r@@@{at}"

struct vtune_result {
    struct buffer path;
    struct buffer marker; /* the name of the marker file that identifies this launch */
    struct path_list created_folders;
};

/* Chooses and creates the folder that a launch's ranks share. Release `result` even on failure. */
bool vtune_result_choose(struct vtune_result *result, const char *pattern, const char *type,
                         struct error *err);
/* Makes the path absolute, so that it stays valid when the working folder changes. */
bool vtune_result_make_absolute(struct vtune_result *result, struct error *err);
/* Frees the result, and removes its folders if nothing was recorded into them. */
void vtune_result_release(struct vtune_result *result);
/* Returns the highest-numbered result that is not empty, or NULL if the pattern matches none. */
const char *vtune_result_find(const char *pattern, struct buffer *scratch);

#endif
