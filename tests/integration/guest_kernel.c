/* `agentbox kernel`, on small made-up kernels. The emulated level's tests boot a real one. */
#include <sys/file.h>

#include "support.h"

SUITE(guest_kernel);

#define DATA host_path("data")
#define EMULATED(...)                                                                              \
    OPTIONS(.isolation = SANDBOX_ISOLATION_EMULATED, .data_folder = DATA, __VA_ARGS__)

/* make RELEASE [gzip]: a distribution's tree in `tree`, with the boot header at its real offsets.
 */
static const char prelude[] =
    "make() { /usr/bin/python3 - \"$@\" <<'END'\n"
    "import gzip, lzma, pathlib, struct, sys\n"
    "release = sys.argv[1]\n"
    "def put(path, data):\n"
    "    path = pathlib.Path('tree', path)\n"
    "    path.parent.mkdir(parents=True, exist_ok=True)\n"
    "    path.write_bytes(data)\n"
    "elf = b'\\x7fELF ' + release.encode()\n"
    "payload = gzip.compress(elf) if sys.argv[2:] else lzma.compress(elf) + b'size'\n"
    "head = bytearray(3 * 512 + 40)\n"
    "head[497], head[514:518] = 2, b'HdrS'\n"
    "head[584:592] = struct.pack('<II', 40, len(payload))\n"
    "put(f'boot/vmlinuz-{release}', head + payload + b'the decompressor')\n"
    "put(f'boot/config-{release}', b'CONFIG_PVH=y\\n')\n"
    "put(f'lib/modules/{release}/modules.builtin', b'kernel/virtio_console.ko\\n')\n"
    "for name, needs in {'virtio_mmio.ko': 'virtio-ring', 'virtio_ring.ko.gz': '', 'e1000.ko': "
    "'',\n"
    "        '9p.ko.xz': '9pnet,netfs', '9pnet.ko': '', 'netfs.ko': '',\n"
    "        '9pnet_virtio.ko': '9pnet,virtio-ring'}.items():\n"
    "    pack = {'gz': gzip.compress, 'xz': lzma.compress, 'ko': bytes}[name[-2:]]\n"
    "    put(f'lib/modules/{release}/kernel/{name}', "
    "pack(f'\\x7fELF\\0depends={needs}\\0'.encode()))\n"
    "END\n"
    "}\n"
    "kernel() { $agentbox kernel prepare --data-folder data \"$@\"; }\n"
    "current() { tail -c +6 data/kernel-1/current/kernel; }\n";

static const char *shell(const char *script)
{
    need(strcmp(on_host("uname -m"), "x86_64\n") == 0, "x86-64");
    return on_host(text("cd %s\n%s%s", host_path(""), prelude, script));
}

Test(guest_kernel, is_expanded_with_its_drivers_in_order)
{
    SAME(shell("make 6.9; make 6.10 gzip; kernel tree; current"),
         "Linux 6.10 is ready in data/kernel-1\n6.10");
    SAME(
        shell(
            "cd data/kernel-1/current/modules; ls | cut -d- -f2- | xargs; head -qc4 * | tr -d ELF"),
        "virtio-ring.ko virtio_mmio.ko 9pnet.ko 9pnet_virtio.ko netfs.ko 9p.ko\n"
        "\x7f\x7f\x7f\x7f\x7f\x7f");
    SAME(shell("stat -Lc %a data/kernel-1 data/kernel-1/current"), "700\n755\n");
}

Test(guest_kernel, the_newest_that_has_the_drivers_is_taken)
{
    HAS(shell("make 6.1; make 6.2; rm tree/lib/modules/6.2/kernel/9p.ko.xz; kernel tree"),
        "6.1 is");
    SAME(shell("current"), "6.1");
}

Test(guest_kernel, without_a_pvh_entry_it_stays_packed)
{
    SAME(shell("make 6.1; : >tree/boot/config-6.1; kernel tree >/dev/null; "
               "cmp tree/boot/vmlinuz-6.1 data/kernel-1/current/kernel && echo same"),
         "same\n");
}

Test(guest_kernel, comes_from_a_package_whose_scripts_never_run)
{
    need(on_host("command -v dpkg-deb")[0], "dpkg");
    SAME(
        shell("make 6.1; mkdir tree/DEBIAN; cd tree/DEBIAN; printf '%s\\n' 'Package: k1' "
              "'Version: 1' 'Architecture: all' 'Maintainer: m' 'Description: d' >control; "
              "printf '#!/bin/sh\\ntouch %s/ran\\n' $OLDPWD >preinst; chmod 755 preinst; cd ../..; "
              "dpkg-deb -b tree ./-k.deb >/dev/null; kernel -- -k.deb >/dev/null; current"),
        "6.1");
    cr_assert_neq(access(host_path("ran"), F_OK), 0);
    HAS(shell("head -c 300 ./-k.deb >cut.deb; kernel cut.deb; echo $?"),
        "cut.deb isn't a whole Debian package\n125\n");
}

Test(guest_kernel, bad_input_is_named_and_leaves_the_last_one)
{
    static const struct {
        const char *script, *words;
    } cases[] = {
        {"kernel nothing", "nothing: no such file or folder"},
        {"kernel ''", "a path is empty"},
        {"kernel tree tree", "write: agentbox kernel"},
        {"kernel --force", "--force belongs to agentbox diff"},
        {"kernel tree/lib", "it has no boot/vmlinuz"},
        {"rm $m/9p.ko.xz; kernel tree", "lacks the driver 9p"},
        {"rm $m/netfs.ko; kernel tree", "lacks the driver netfs"},
        {"truncate -s 20 $m/9p.ko.xz; kernel tree", "9p.ko.xz is damaged"},
        {"printf '\\177ELF\\0depends=../x\\0' >$m/netfs.ko; kernel tree", "a damaged driver"},
        {"echo text >tree/boot/vmlinuz-6.2; kernel tree", "isn't a kernel for x86"},
        {"truncate -s 1600 tree/boot/vmlinuz-6.2; kernel tree", "vmlinuz-6.2 is damaged"},
        {"chmod 755 data/kernel-1; kernel tree", "closed to others"},
    };
    HAS(shell("make 6.1; kernel tree"), "ready");
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *said = shell(text("rm -r tree; make 6.2; m=tree/lib/modules/6.2/kernel; %s; "
                                      "echo $? $(current) $(ls data/kernel-1 | wc -l)",
                                      cases[i].script));
        HAS(said, cases[i].words);
        HAS(said, "\n125 6.1 2\n");
    }
}

Test(guest_kernel, one_in_use_outlives_its_replacement)
{
    HAS(shell("make 6.1; kernel tree"), "ready");
    int held = open(host_path("data/kernel-1/current"), O_RDONLY | O_CLOEXEC);
    cr_assert(held >= 0 && flock(held, LOCK_SH) == 0);
    SAME(shell("make 6.2; kernel tree >/dev/null; current; echo; ls data/kernel-1 | cut -c-3"),
         "6.2\n6.1\n6.2\ncur\n");
    close(held);
    SAME(shell("kernel tree >/dev/null; ls data/kernel-1 | cut -c-3"), "6.2\ncur\n");
}

Test(guest_kernel, runs_at_once_take_turns)
{
    SAME(shell("make 6.1; for i in 1 2 3; do kernel tree & done | uniq -c | xargs; current"),
         "3 Linux 6.1 is ready in data/kernel-1\n6.1");
}

Test(guest_kernel, goes_where_the_library_looks)
{
    const char *run = "$agentbox run --isolation emulated --mount .:/m:rw -- true";
    for (const char *const *name = ARGV("HOME", "XDG_DATA_HOME"); *name; name++) {
        const char *place = text("unset XDG_DATA_HOME; export %s=$PWD/%s", *name, *name);
        HAS(shell(text("%s; %s", place, run)), "run agentbox kernel prepare");
        HAS(shell(text("%s; make 6.1; $agentbox kernel prepare tree; %s", place, run)),
            "the guest could rewrite");
    }
}

Test(guest_kernel, its_absence_is_named_by_create_and_by_doctor)
{
    sandbox *box = NULL;
    FAILS(sandbox_create(EMULATED(), &box, &err), SANDBOX_ERR_UNAVAILABLE,
          text("run agentbox kernel prepare --data-folder %s", DATA));
    const char *said =
        shell("$agentbox doctor --data-folder data | grep -A1 -e emulated -e works,");
    HAS(said, "run agentbox kernel prepare --data-folder data");
    HAS(said, "A sandbox with these options works");
    HAS(shell("$agentbox doctor --data-folder data --isolation emulated; echo $?"), "\n1\n");
}

Test(guest_kernel, no_mount_can_stand_in_for_it)
{
    HAS(shell("make 6.1; kernel tree; $agentbox run --data-folder data --isolation emulated "
              "--mount tree/boot/vmlinuz-6.1:/sys/kernel/kernel -- true"),
        "makes its own /sys");
}
