#include "tracer/programs.h"

#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <stddef.h>

#include "base/error.h"

/* So few instructions that a compiler for BPF isn't worth requiring. */
#define STEP(...) ((struct bpf_insn){__VA_ARGS__})
#define SET(to, value) STEP(BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, value)
#define SIZE ((int)sizeof(struct abx_sighting))
#define ON_STACK(field) (int16_t)((int)offsetof(struct abx_sighting, field) - SIZE)
#define LOAD(field)                                                                                \
    STEP(BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1, offsetof(struct bpf_sock_addr, field), 0)
#define STORE(field) STEP(BPF_STX | BPF_MEM | BPF_W, BPF_REG_10, BPF_REG_2, ON_STACK(field), 0)

static int load(int ring, enum bpf_attach_type hook, bool v6)
{
    const struct bpf_insn program[] = {
        /* Fill a sighting from the context. */
        v6 ? LOAD(user_ip6[0]) : SET(BPF_REG_2, 0),
        STORE(address[0]),
        v6 ? LOAD(user_ip6[1]) : SET(BPF_REG_2, 0),
        STORE(address[1]),
        v6 ? LOAD(user_ip6[2]) : SET(BPF_REG_2, (int32_t)htonl(0xffff)),
        STORE(address[2]),
        v6 ? LOAD(user_ip6[3]) : LOAD(user_ip4),
        STORE(address[3]),
        LOAD(user_port),
        STORE(port),
        LOAD(type),
        STORE(type),
        /* bpf_ringbuf_output(ring, &sighting, SIZE, 0) */
        STEP(BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, ring),
        STEP(0),
        STEP(BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_2, BPF_REG_10),
        STEP(BPF_ALU64 | BPF_ADD, BPF_REG_2, 0, 0, -SIZE),
        SET(BPF_REG_3, SIZE),
        SET(BPF_REG_4, 0),
        STEP(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_ringbuf_output),
        /* Let the call go on. */
        SET(BPF_REG_0, 1),
        STEP(BPF_JMP | BPF_EXIT),
    };
    struct bpf_prog_load_opts options = {.sz = sizeof options, .expected_attach_type = hook};
    return bpf_prog_load(BPF_PROG_TYPE_CGROUP_SOCK_ADDR, "agentbox", "Apache-2.0", program,
                         ABX_COUNT(program), &options);
}

int abx_attach_programs(int cgroup)
{
    static const struct {
        enum bpf_attach_type hook;
        bool v6;
    } hooks[] = {{BPF_CGROUP_INET4_CONNECT, false},
                 {BPF_CGROUP_UDP4_SENDMSG, false},
                 {BPF_CGROUP_INET6_CONNECT, true},
                 {BPF_CGROUP_UDP6_SENDMSG, true}};
    int ring = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "agentbox", 0, 0, ABX_RING_SIZE, NULL);
    for (size_t i = 0; i < ABX_COUNT(hooks) && ring >= 0; i++) {
        ABX_AUTO_FD program = load(ring, hooks[i].hook, hooks[i].v6);
        if (program < 0 || bpf_link_create(program, cgroup, hooks[i].hook, NULL) < 0)
            return -1;
    }
    return ring < 0 ? -1 : ring;
}
