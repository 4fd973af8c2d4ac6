/* Secrets that are recognised by their own text: named values, logins in URLs, known tokens. */
#ifndef KYMOPROF_BASE_SECRETS_PATTERNS_H
#define KYMOPROF_BASE_SECRETS_PATTERNS_H

#include "base/secrets/marked_text.h"

/* These also begin ordinary names, like sk-learn, so they count only before a long random run. */
#define COMMON_TOKEN_PREFIXES                                                                      \
    "hf_ sk- AKIA ASIA npm_ pypi- gsk_ r8_ dapi SG. hvs. xai- pplx- ghp_ gho_ ghu_ ghs_ ghr_"
#define DISTINCT_TOKEN_PREFIXES                                                                    \
    "github_pat_ glpat- glrt- gldt- sk-ant- sk-proj- sk_live_ sk_test_ rk_live_ whsec_ xoxb- "     \
    "xoxp- xoxa- xoxs- xapp- AIza ya29. GOCSPX- nvapi- dop_v1_ shpat_ dckr_pat_ tskey- "           \
    "wandb_v1_ AGE-SECRET-KEY-"

/* Marks secrets in one argument whose shell quotes are removed. A value may include spaces. */
void patterns_mark_word(const struct marked_text *word);
/* Marks only those secrets of a command line or a script that span several words. */
void patterns_mark_line(const struct marked_text *line);

#endif
