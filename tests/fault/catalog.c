#include "catalog.h"

#include "steps.h"

#define MAKERS (ROLE(SPAWNER) | ROLE(KEEPER) | ROLE(INIT))
#define EVERYONE (ROLE(HOST) | MAKERS | ROLE(RUNNER))
/* Init has a part in a live sandbox's work only by the luck of timing. */
#define WORKERS (ROLE(HOST) | ROLE(KEEPER) | ROLE(RUNNER))

static const struct feature life = {{"life", NULL, EVERYONE}};
static const struct feature second = {{"second", make_another, ROLE(HOST)}};
static const struct feature timeouts = {{"timeouts", time_out, WORKERS}};
static const struct feature files = {{"files", use_files, WORKERS}};
static const struct feature copies = {
    {"copies", copy_trees, WORKERS}, .killed = true, .bystanders = ROLE(INIT)};
static const struct feature spares = {{"spares", use_a_spare, MAKERS}};

const struct feature *const catalog[] = {
    &life,      &second,       &timeouts,        &files,   &copies,  &spares,
    &molds,     &proxies,      &audits,          &tenants, &cells,   &pools,
    &templates, &cow_mounts,   &applied_changes, &shields, &volumes, &imports,
    &roots,     &policy_files, &pulls,           &traces,  &gvisor,  &emulated,
    &wasm,      NULL};
