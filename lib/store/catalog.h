/* Building a sandbox_catalog. */
#pragma once

#include <agentbox.h>
#include <stdbool.h>

#include "base/cleanup.h"

#define ABX_AUTO_CATALOG ABX_CLEANUP(abx_catalog_release) sandbox_catalog

/* NULL and false mean that memory ran out. The item and its strings are copied, into their order.
 */
sandbox_catalog *abx_catalog_new(void);
bool abx_catalog_add(sandbox_catalog *catalog, const sandbox_stored *item);

static inline void abx_catalog_release(sandbox_catalog **catalog)
{
    sandbox_catalog_free(*catalog);
}
