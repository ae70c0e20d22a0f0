#include "init/optional/listeners.h"

#include <linux/filter.h>
#include <linux/rtnetlink.h>
#include <netinet/tcp.h>

#include "net/address.h"
#include "wire/sentry.h"

enum {
    LOOPBACK_INDEX = 1
};

static int ask_kernel(const struct nlmsghdr *request)
{
    struct {
        struct nlmsghdr header;
        struct nlmsgerr error;
    } answer = {0};
    ABX_AUTO_FD kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    ABX_TRY(kernel);
    ABX_TRY(send(kernel, request, request->nlmsg_len, 0));
    ABX_TRY(recv(kernel, &answer, sizeof answer, 0));
    errno = -answer.error.error;
    return errno == 0 ? 0 : -1;
}

/* gVisor has no local routes: it refuses one, or takes it for an ordinary route. Its loopback
 * answers for the whole subnet of an address, here all IPv4. */
static int add_to_loopback(struct abx_address address)
{
    bool v4 = abx_is_v4(address);
    unsigned short size = v4 ? sizeof(struct in_addr) : sizeof address;
    struct {
        struct nlmsghdr header;
        struct ifaddrmsg subnet;
        struct rtattr attribute;
        struct abx_address address;
    } request = {
        {NLMSG_LENGTH(sizeof request.subnet + RTA_LENGTH(size)), RTM_NEWADDR,
         NLM_F_REQUEST | NLM_F_ACK},
        {v4 ? AF_INET : AF_INET6, v4 ? 0 : 128, .ifa_index = LOOPBACK_INDEX},
        {(unsigned short)RTA_LENGTH(size), IFA_LOCAL},
        v4 ? (struct abx_address){{127, 0, 0, 2}} : address,
    };
    return ask_kernel(&request.header);
}

static int add_local_route(struct abx_address address)
{
    bool v4 = abx_is_v4(address);
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct rtattr device_attribute;
        int device;
        struct rtattr address_attribute;
        struct abx_address address;
    } request = {
        {sizeof request, RTM_NEWROUTE, NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE | NLM_F_REPLACE},
        {v4 ? AF_INET : AF_INET6, v4 ? 0 : 128, .rtm_table = RT_TABLE_LOCAL,
         .rtm_protocol = RTPROT_STATIC, .rtm_scope = RT_SCOPE_HOST, .rtm_type = RTN_LOCAL},
        {RTA_LENGTH(sizeof(int)), RTA_OIF},
        LOOPBACK_INDEX,
        {RTA_LENGTH(sizeof address), RTA_DST},
        address,
    };
    if (v4) /* the default route has no address */
        request.header.nlmsg_len -= (uint32_t)RTA_LENGTH(sizeof address);
    return ask_kernel(&request.header);
}

/* Has the guest's kernel take an IPv6 address for its own, or with any other, all of IPv4. */
static int make_local(struct abx_address address, bool gvisor)
{
    return gvisor ? add_to_loopback(address) : add_local_route(address);
}

static int add_bound(struct abx_fds *sockets, int type, struct abx_endpoint endpoint)
{
    union abx_socket_address address;
    socklen_t size = abx_socket_address_of(endpoint, &address);
    int made = socket(address.any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    ABX_TRY(made);
    abx_fds_add(sockets, made);
    if (setsockopt(made, IPPROTO_IP, IP_FREEBIND, &(int){1}, sizeof(int)) < 0 &&
        errno != ENOPROTOOPT)
        return -1;
    ABX_TRY(bind(made, &address.any, size));
    return type == SOCK_STREAM ? listen(made, 512) : 0;
}

/* The kernel answers a connection to a closed port with RST and ACK, and sequence number 0. */
static int add_reset_watcher(struct abx_fds *sockets)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0), /* past the IP header */
        BPF_STMT(BPF_LD | BPF_B | BPF_IND, offsetof(struct tcphdr, th_flags)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_RST | TH_ACK, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_IND, offsetof(struct tcphdr, th_seq)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, UINT16_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    struct sock_fprog filter = {ABX_COUNT(code), code};
    int made = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_TCP);
    ABX_TRY(made);
    abx_fds_add(sockets, made);
    return setsockopt(made, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter);
}

int abx_make_listeners(const struct abx_policy *policy, bool inner, struct abx_fds *sockets,
                       sandbox_error *err)
{
    struct abx_endpoint resolver = {abx_address_v4(INADDR_LOOPBACK), ABX_DNS_PORT};
    bool gvisor = inner && policy->isolation == SANDBOX_ISOLATION_GVISOR;
    if (policy->listener_count == 0)
        return 0;
    if (make_local(resolver.address, gvisor) < 0 || add_bound(sockets, SOCK_DGRAM, resolver) < 0 ||
        (!inner && add_reset_watcher(sockets) < 0))
        return abx_fail_errno(err, "allow_hosts", "allow_hosts: prepare the guest's network");
    for (size_t i = 0; i < policy->listener_count; i++) {
        struct abx_endpoint endpoint = policy->listeners[i];
        bool known = abx_is_v4(endpoint.address) || abx_is_loopback(endpoint.address);
        if ((!known && make_local(endpoint.address, gvisor) < 0) ||
            add_bound(sockets, SOCK_STREAM, endpoint) < 0)
            return abx_fail_errno(err, "allow_hosts",
                                  "allow_hosts: listen on port %u in the guest's %s network",
                                  endpoint.port, abx_is_v4(endpoint.address) ? "IPv4" : "IPv6");
    }
    return 0;
}
