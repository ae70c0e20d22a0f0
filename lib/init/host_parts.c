#include "init/host_parts.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"

/*
 * What the guest gets of the host, where the host has it. The settings of pip, npm, git, Maven and
 * the like are left out on purpose: they hold tokens.
 */
static const char *const host_parts[] = {
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/os-release",
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/openssl.cnf",
    "/etc/pki/ca-trust",
    "/etc/ca-certificates/extracted",
    "/etc/crypto-policies",
    "/etc/fonts",
    "/etc/matplotlibrc",
    "/etc/mime.types",
    "/etc/protocols",
    "/etc/services",
};

/* Folders in /etc whose names carry a version. A JVM doesn't start without its own. */
static const char *const versioned_parts[] = {"java", "java-*", "java[0-9]*"};

const char *const abx_devices[] = {"/dev/null",    "/dev/zero", "/dev/full", "/dev/random",
                                   "/dev/urandom", "/dev/tty",  NULL};

/* Applications and their secrets often live here. */
const char *const abx_hidden_folders[] = {"/usr/src", "/usr/local/src", "/usr/local/etc", NULL};

const char *const abx_machine_facts[] = {"/proc/cpuinfo",
                                         "/proc/filesystems",
                                         "/proc/loadavg",
                                         "/proc/meminfo",
                                         "/proc/stat",
                                         "/proc/uptime",
                                         "/proc/version",
                                         "/proc/sys/kernel/random/uuid",
                                         "/proc/sys/vm/overcommit_memory",
                                         "/sys/devices/system/cpu",
                                         NULL};

static bool is_versioned_part(const char *name)
{
    for (size_t i = 0; i < ABX_COUNT(versioned_parts); i++)
        if (name[0] == versioned_parts[i][0] && fnmatch(versioned_parts[i], name, 0) == 0)
            return true;
    return false;
}

int abx_each_host_part(int (*show)(const char *path, void *context), void *context,
                       sandbox_error *err)
{
    for (size_t i = 0; i < ABX_COUNT(host_parts); i++)
        if (show(host_parts[i], context) < 0)
            return abx_fail_errno(err, "tree", "show the guest %s", host_parts[i]);

    ABX_AUTO_DIR *listing = abx_open_dir_at(AT_FDCWD, "/etc", 0);
    for (struct dirent *entry; listing && (entry = abx_next_entry(listing));) {
        char path[NAME_MAX + 8];
        if (!is_versioned_part(entry->d_name))
            continue;
        (void)snprintf(path, sizeof path, "/etc/%s", entry->d_name);
        if (show(path, context) < 0)
            return abx_fail_errno(err, "tree", "show the guest %s", path);
    }
    return abx_is_shortage(errno) ? abx_fail_errno(err, "tree", "list the host's /etc") : 0;
}
