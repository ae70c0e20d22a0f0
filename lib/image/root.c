#include "image/root.h"

#include "image/image.h"

int abx_make_image_policy(struct abx_policy *policy, struct abx_fds *sources,
                          struct abx_outlook *outlook, const sandbox_options *options,
                          const sandbox_pool_options *pool, const struct abx_tag *tag,
                          sandbox_error *err)
{
    if (options->python)
        return abx_refuse(
            err, "image",
            "give image or python, not both: the host's interpreter needs the host's libraries");
    ABX_CLEANUP(abx_image_close) struct abx_image image = {.root = -1, .lock = -1};
    ABX_TRY(abx_open_image(&image, options->image, options->data_folder,
                           options->pull != SANDBOX_PULL_NEVER, err));
    const struct abx_root root = {image.root, &image.lock, image.id, image.folder,
                                  &image.environment};
    return abx_make_policy(policy, sources, outlook, options, pool, &root, tag, err);
}
