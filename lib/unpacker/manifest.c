#include "unpacker/manifest.h"

#include <fcntl.h>
#include <string.h>

#include "unpacker/failure.h"

#if defined(__x86_64__)
#define ARCHITECTURE "amd64"
#define BASELINE "v1"
#elif defined(__aarch64__)
#define ARCHITECTURE "arm64"
#define BASELINE "v8"
#else
#error "name this architecture as Go does"
#endif

enum {
    DEEPEST_INDEX = 4
};

static const char *const media_types[] = {
    "",
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
};

int abx_check_platform(const json_t *platform, sandbox_error *err)
{
    const char *system = abx_text_at(platform, "os");
    const char *architecture = abx_text_at(platform, "architecture");
    if (strcmp(system, "linux") == 0 && strcmp(architecture, ARCHITECTURE) == 0)
        return 0;
    return abx_fail(err, SANDBOX_ERR_FILE, ENOEXEC, ABX_STEP,
                    "it is for %.40s/%.40s, and this machine needs one for linux/" ARCHITECTURE,
                    system, architecture);
}

/* The best so far among the images of one list. */
struct choice {
    const char *wanted;
    bool top; /* the list is of a whole archive or layout */
    const json_t *entry;
    const char *name, *identity;
    int rank;
    bool ambiguous;
    char names[200];       /* of all, for errors */
    const json_t *foreign; /* a platform that was passed over */
};

static bool is_wanted(const struct choice *choice, const char *name)
{
    static const char *const implied[] = {"", "docker.io/", "docker.io/library/"};
    const char *colon = strrchr(name, ':');
    for (size_t i = 0; i < ABX_COUNT(implied); i++)
        if (strncmp(name, implied[i], strlen(implied[i])) == 0 &&
            strcmp(name + strlen(implied[i]), choice->wanted) == 0)
            return true;
    return !choice->wanted[0] || (colon && strcmp(colon + 1, choice->wanted) == 0);
}

static void offer(struct choice *choice, const json_t *entry, const char *name,
                  const char *identity, int rank)
{
    size_t used = strlen(choice->names);
    (void)snprintf(choice->names + used, sizeof choice->names - used, "%s%s", used ? ", " : "",
                   name[0] ? name : "one with no name");
    if (!is_wanted(choice, name))
        return;
    /* Among variants of one name, the specification takes the first. */
    if (choice->entry && strcmp(identity, choice->identity) != 0 &&
        (strcmp(name, choice->name) != 0 ||
         (choice->top && !name[0] && !json_object_get(entry, "platform"))))
        choice->ambiguous = true;
    if (choice->entry && rank <= choice->rank)
        return;
    choice->entry = entry;
    choice->name = name;
    choice->identity = identity;
    choice->rank = rank;
}

static int conclude(const struct choice *choice, sandbox_error *err)
{
    if (choice->ambiguous)
        return abx_refuse(err, ABX_STEP, "it holds several images; write PATH:NAME for one of %s",
                          choice->names);
    if (choice->entry)
        return 0;
    if (choice->foreign)
        ABX_TRY(abx_check_platform(choice->foreign, err));
    if (choice->names[0])
        return abx_fail(err, SANDBOX_ERR_FILE, ENOENT, ABX_STEP, "it holds no '%.140s', only %s",
                        choice->wanted, choice->names);
    return abx_reject(err, "it lists no image");
}

static bool is_of_known_type(const json_t *descriptor)
{
    for (size_t i = 0; i < ABX_COUNT(media_types); i++)
        if (strcmp(abx_text_at(descriptor, "mediaType"), media_types[i]) == 0)
            return true;
    return false;
}

static void offer_descriptor(struct choice *choice, const json_t *descriptor)
{
    const json_t *platform = json_object_get(descriptor, "platform");
    const json_t *notes = choice->top ? json_object_get(descriptor, "annotations") : NULL;
    const char *variant = abx_text_at(platform, "variant");
    const char *name = abx_text_at(notes, "io.containerd.image.name");
    if (!name[0])
        name = abx_text_at(notes, "org.opencontainers.image.ref.name");
    /* `docker save` lists an attestation beside the image that it is about. */
    if (!is_of_known_type(descriptor) || json_object_get(notes, "io.containerd.manifest.subject") ||
        json_object_get(notes, "vnd.docker.reference.type"))
        return;
    if (!json_is_object(platform) || abx_check_platform(platform, NULL) == 0)
        offer(choice, descriptor, name, abx_text_at(descriptor, "digest"),
              !variant[0] || strcmp(variant, BASELINE) == 0);
    else if (!choice->foreign && is_wanted(choice, name))
        choice->foreign = platform;
}

static int count_layers(struct abx_manifest *manifest, const json_t *layers, sandbox_error *err)
{
    manifest->layer_count = json_array_size(layers);
    if (manifest->layer_count > ABX_MOST_LAYERS)
        return abx_too_large(err, "it has %zu layers, and may have %d", manifest->layer_count,
                             ABX_MOST_LAYERS);
    return 0;
}

static int read_descriptors(struct abx_manifest *manifest, const json_t *document,
                            sandbox_error *err)
{
    const json_t *layers = json_object_get(document, "layers");
    ABX_TRY(count_layers(manifest, layers, err));
    for (size_t i = 0; i < manifest->layer_count; i++)
        ABX_TRY(abx_blob_described(&manifest->layers[i], json_array_get(layers, i), err));
    return abx_blob_described(&manifest->config, json_object_get(document, "config"), err);
}

// NOLINTNEXTLINE(misc-no-recursion)
static int read_index(struct abx_manifest *manifest, int folder, struct abx_blob *blob,
                      const char *wanted, int depth, sandbox_error *err)
{
    ABX_AUTO_JSON *document = NULL;
    ABX_TRY(abx_load_blob(folder, blob, &document, err));
    const json_t *list = json_object_get(document, "manifests");
    if (!list && depth > 0)
        return read_descriptors(manifest, document, err);
    if (depth == DEEPEST_INDEX)
        return abx_reject(err, "its indexes are nested more than %d deep", DEEPEST_INDEX);

    struct choice choice = {wanted, depth == 0, .name = ""};
    for (size_t i = 0; i < json_array_size(list); i++)
        offer_descriptor(&choice, json_array_get(list, i));
    ABX_TRY(conclude(&choice, err));
    /* A bare tag, such as "latest", names nothing outside its layout. */
    if (strpbrk(choice.name, ":/"))
        (void)snprintf(manifest->name, sizeof manifest->name, "%s", choice.name);
    ABX_TRY(abx_blob_described(blob, choice.entry, err));
    if (json_object_get(choice.entry, "platform") &&
        faccessat(folder, blob->path, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
        return abx_fail(err, SANDBOX_ERR_FILE, ENOENT, ABX_STEP,
                        "it lists an image for linux/" ARCHITECTURE
                        " but doesn't hold it; save that platform");
    return read_index(manifest, folder, blob, "", depth + 1, err);
}

static void offer_saved(struct choice *choice, const json_t *entry)
{
    const json_t *tags = json_object_get(entry, "RepoTags");
    const char *config = abx_text_at(entry, "Config");
    for (size_t i = 0; i == 0 || i < json_array_size(tags); i++)
        offer(choice, entry, abx_text_of(json_array_get(tags, i)), config, 0);
}

static int read_saved(struct abx_manifest *manifest, int folder, const char *wanted,
                      sandbox_error *err)
{
    ABX_AUTO_JSON *list = NULL;
    struct choice choice = {wanted, true, .name = ""};
    ABX_TRY(abx_load_blob(folder, &(struct abx_blob){"manifest.json", .size = -1}, &list, err));
    for (size_t i = 0; i < json_array_size(list); i++)
        offer_saved(&choice, json_array_get(list, i));
    ABX_TRY(conclude(&choice, err));
    (void)snprintf(manifest->name, sizeof manifest->name, "%s", choice.name);

    const json_t *layers = json_object_get(choice.entry, "Layers");
    ABX_TRY(count_layers(manifest, layers, err));
    for (size_t i = 0; i < manifest->layer_count; i++)
        ABX_TRY(abx_blob_at(&manifest->layers[i], abx_text_of(json_array_get(layers, i)), err));
    return abx_blob_at(&manifest->config, abx_text_at(choice.entry, "Config"), err);
}

/* Docker 25 wrote such an index for an image that was saved by its id. */
static bool has_empty_index(int folder)
{
    ABX_AUTO_JSON *index = NULL;
    return abx_load_blob(folder, &(struct abx_blob){"index.json", .size = -1}, &index, NULL) == 0 &&
           json_is_null(json_object_get(index, "manifests"));
}

int abx_read_manifest(struct abx_manifest *manifest, int folder, const char *wanted,
                      sandbox_error *err)
{
    struct abx_blob index = {"index.json", .size = -1};
    bool indexed = faccessat(folder, index.path, F_OK, 0) == 0 || errno != ENOENT;
    bool saved = faccessat(folder, "manifest.json", F_OK, 0) == 0;
    if (indexed && !(saved && has_empty_index(folder)))
        return read_index(manifest, folder, &index, wanted, 0, err);
    if (saved)
        return read_saved(manifest, folder, wanted, err);
    return abx_reject(err,
                      "it has neither index.json nor manifest.json. A plain root needs no "
                      "import: extract it if it is a tar, and give the folder's path as the image");
}
