/* What a sandbox reports about itself, and what its guest sees. tests/containment attacks it. */
#include "support.h"

SUITE(layers);

Test(layers, are_reported_and_can_be_required)
{
    sandbox *box = new_box(NULL, NULL);
    uint64_t layers = layers_of(box);
    uint64_t always = SANDBOX_LAYER_NO_CAPABILITIES | SANDBOX_LAYER_NO_NEW_PRIVS |
                      SANDBOX_LAYER_SECCOMP | SANDBOX_LAYER_RLIMITS |
                      (in_place() ? SANDBOX_LAYER_LANDLOCK | SANDBOX_LAYER_CLOSED_SOCKETS
                                  : SANDBOX_LAYER_NAMESPACES | SANDBOX_LAYER_READ_ONLY_ROOT |
                                        SANDBOX_LAYER_NOT_ROOT);
    cr_assert_eq(!(layers & SANDBOX_LAYER_NAMESPACES), in_place());
    cr_assert_eq(layers & always, always);
    cr_assert_neq(!(layers & SANDBOX_LAYER_WATCHDOG), !(layers & SANDBOX_LAYER_CGROUP_MEMORY));
    new_box(OPTIONS(.require = layers), NULL);

    uint64_t absent =
        layers & SANDBOX_LAYER_WATCHDOG ? SANDBOX_LAYER_CGROUP_MEMORY : SANDBOX_LAYER_WATCHDOG;
    FAILS(try_box(OPTIONS(.require = absent), NULL, &box), SANDBOX_ERR_UNAVAILABLE,
          sandbox_layer_name(absent));
}

Test(layers, every_namespace_is_new)
{
    differs_in_place("what shows");
    differs_if(nested(), "/proc and /sys");
    static const char *const kinds[] = {"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"};
    sandbox *box = new_box(NULL, NULL);
    for (size_t i = 0; i < COUNT(kinds); i++) {
        const char *script = text("readlink /proc/self/ns/%s", kinds[i]);
        const char *guest = inside(box, script);
        HAS(guest, text("%s:[", kinds[i]));
        cr_assert_str_neq(guest, on_host(script));
    }
    SAME(inside(box, "cut -d: -f3 /proc/self/cgroup | sort -u; uname -n"), "/\nsandbox\n");
}

Test(layers, the_guest_has_a_small_tree_of_its_own)
{
    differs_in_place("paths");
    sandbox *box = new_box(NULL, NULL);
    SAME(inside(box, "ls -A /home /var; ls -A /usr/src /usr/local/etc /root /run "
                     "2>/dev/null | grep -v -e : -e '^$'"),
         "/home:\nagent\n\n/var:\ntmp\n");
    SAME(inside(box, "for d in / /etc /dev /home /sys; do touch $d/f; done 2>&1 | wc -l"), "5\n");
    differs_if(nested(), "/proc and /sys");
    SAME(inside(box, "ls -A /sys /sys/devices"), "/sys:\ndevices\n\n/sys/devices:\nsystem\n");
    SAME(inside(box,
                "for d in / /etc /dev /home /sys; do touch $d/f; done 2>&1 | grep -c Read-only"),
         "5\n");
    HAS(inside(box, "echo 1 > /proc/self/oom_score_adj"), "Read-only");
    HAS(inside(box, "cat /proc/meminfo"), "MemTotal");
}
