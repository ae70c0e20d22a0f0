#include "keeper/intake.h"

#include <string.h>

static bool is_well_formed(const struct abx_policy *policy, ssize_t length, size_t descriptors)
{
    size_t head = offsetof(struct abx_policy, text);
    if (length <= (ssize_t)head || policy->type != ABX_POLICY ||
        policy->mount_count > ABX_MAX_MOUNTS || policy->listener_count > ABX_MAX_LISTENERS ||
        policy->shield_count > ABX_MAX_SHIELDS ||
        policy->mount_count + (policy->listener_count > 0) + (policy->audited != 0) +
                (policy->pool_size ? 2 : policy->changes != 0) !=
            descriptors ||
        policy->text_length != (size_t)length - head || policy->text[policy->text_length - 1] ||
        policy->tag.id[sizeof policy->tag.id - 1] ||
        policy->tag.labels[sizeof policy->tag.labels - 1])
        return false;
    const uint32_t offsets[] = {
        policy->python,   policy->private_folder, policy->cgroup_parent, policy->hidden_folder,
        policy->tenant,   policy->state_folder,   policy->audit,         policy->image,
        policy->image_id, policy->start_folder,   policy->changes,       policy->workspace_link,
        policy->upstream};
    size_t farthest = policy->hosts;
    for (size_t i = 1; i < policy->host_count && farthest < policy->text_length; i++)
        farthest += strlen(policy->text + farthest) + 1;
    for (size_t i = 0; i < ABX_COUNT(offsets); i++)
        farthest = ABX_MAX(farthest, offsets[i]);
    for (const struct abx_mount_rule *rule = policy->mounts;
         rule < policy->mounts + policy->mount_count; rule++)
        farthest = ABX_MAX(ABX_MAX(farthest, rule->cow), ABX_MAX(rule->host, rule->guest));
    for (size_t i = 0; i < policy->shield_count; i++)
        farthest = ABX_MAX(farthest, policy->shields[i].path);
    return farthest < policy->text_length;
}

int abx_receive_policy(int control, struct abx_policy **policy, struct abx_fds *sources,
                       sandbox_error *err)
{
    static struct abx_policy received;
    ssize_t length = abx_receive(control, &received, sizeof received, sources, MSG_DONTWAIT);
    if (length < 0)
        return abx_fail_errno(err, "keeper", "receive the sandbox's policy");
    if (!is_well_formed(&received, length, sources->count))
        return abx_refuse(err, "keeper", "the sandbox's policy arrived damaged");
    *policy = &received;
    return 0;
}
