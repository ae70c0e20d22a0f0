/*
 * The program is run on paper for each call's number, which leaves a decision about that call's
 * arguments. Equal decisions are shared, and a run of numbers with the same one is found by one
 * search.
 */
#include "confine/shrink.h"

#undef NDEBUG /* a failure here must stop any build */
#include <assert.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <string.h>

#include "confine/answers.h"

#define NUMBER offsetof(struct seccomp_data, nr)
#define ARCH offsetof(struct seccomp_data, arch)
#define WHOLE UINT32_MAX
#define X32_CALLS 0x40000000U

enum {
    NUMBERS = 1024,
    LONGEST_JUMP = 255
};

/* A return, or a test of the word at `offset`. */
struct node {
    uint32_t code, k, offset, mask;
    int yes, no;
};

static struct node nodes[BPF_MAXINSNS];
static int node_count;

static int share(struct node node)
{
    for (int i = 0; i < node_count; i++)
        if (memcmp(&nodes[i], &node, sizeof node) == 0)
            return i;
    assert(node_count < BPF_MAXINSNS);
    nodes[node_count] = node;
    return node_count++;
}

static int test(struct node node)
{
    const uint32_t any_bit = BPF_JMP | BPF_JSET | BPF_K;
    const struct node *next = &nodes[node.no];
    bool equality = node.code == (BPF_JMP | BPF_JEQ | BPF_K);
    if (node.yes == node.no || (equality && node.mask == 0 && node.k == 0))
        return node.yes;
    if (equality && node.mask == node.k && __builtin_popcount(node.k) == 1)
        node = (struct node){any_bit, node.k, node.offset, WHOLE, node.yes, node.no};
    if (node.code == any_bit && next->code == any_bit && next->offset == node.offset &&
        next->mask == node.mask && next->yes == node.yes)
        node = (struct node){any_bit, node.k | next->k, node.offset, node.mask, node.yes, next->no};
    return share(node);
}

/* What is left of the program from `step` on. `offset` and `mask` say what its accumulator holds.
 */
// NOLINTNEXTLINE(misc-no-recursion): a filter only jumps forwards
static int decide(const struct sock_filter *step, const uint32_t known[2], uint32_t offset,
                  uint32_t mask)
{
    for (;; step++) {
        if (step->code == (BPF_RET | BPF_K))
            return share((struct node){step->code, step->k});
        if (step->code == (BPF_LD | BPF_W | BPF_ABS)) {
            offset = step->k;
            mask = WHOLE;
        } else if (step->code == (BPF_ALU | BPF_AND | BPF_K)) {
            mask &= step->k;
        } else if (step->code == (BPF_JMP | BPF_JA)) {
            step += step->k;
        } else if (offset == NUMBER || offset == ARCH) {
            step += abx_jump_holds(step, known[offset == ARCH] & mask) ? step->jt : step->jf;
        } else {
            assert(BPF_CLASS(step->code) == BPF_JMP && BPF_SRC(step->code) == BPF_K);
            int yes = decide(step + 1 + step->jt, known, offset, mask);
            int no = decide(step + 1 + step->jf, known, offset, mask);
            return test((struct node){step->code, step->k, offset, mask, yes, no});
        }
    }
}

struct run {
    uint32_t first;
    int decision;
};

// NOLINTNEXTLINE(misc-no-recursion)
static int search(const struct run *runs, size_t count)
{
    size_t half = count / 2;
    if (count == 1)
        return runs->decision;
    if (count == 3 && runs[0].decision == runs[2].decision && runs[1].first + 1 == runs[2].first)
        return test((struct node){BPF_JMP | BPF_JEQ | BPF_K, runs[1].first, NUMBER, WHOLE,
                                  runs[1].decision, runs[0].decision});
    int upper = search(runs + half, count - half);
    int lower = search(runs, half);
    return test(
        (struct node){BPF_JMP | BPF_JGE | BPF_K, runs[half].first, NUMBER, WHOLE, upper, lower});
}

/* No rule names a number past NUMBERS, but for x32's bit and the -1 by which a tracer skips a call.
 */
static int decide_all(const struct abx_program *program, uint32_t arch)
{
    static struct run runs[NUMBERS + 2];
    size_t count = 0;
    for (uint32_t i = 0; i < NUMBERS + 2; i++) {
        uint32_t number = i < NUMBERS ? i : i == NUMBERS ? X32_CALLS : UINT32_MAX;
        int decision = decide(program->code, (uint32_t[]){number, arch}, 0, WHOLE);
        if (count == 0 || runs[count - 1].decision != decision)
            runs[count++] = (struct run){number, decision};
    }
    int native = search(runs, count);
    int foreign = share((struct node){BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS});
    return test((struct node){BPF_JMP | BPF_JEQ | BPF_K, arch, ARCH, WHOLE, native, foreign});
}

/* Code is written from the end, so a place is a distance from there, and 0 is nowhere yet. */
static struct place {
    bool needs_load, seen;
    size_t test, load;
} places[BPF_MAXINSNS];

static bool holds_same(const struct node *from, int to)
{
    return nodes[to].code == (BPF_RET | BPF_K) ||
           (from->offset == nodes[to].offset && from->mask == nodes[to].mask);
}

// NOLINTNEXTLINE(misc-no-recursion)
static void find_loads(int index)
{
    const struct node *node = &nodes[index];
    if (places[index].seen || node->code == (BPF_RET | BPF_K))
        return;
    places[index].seen = true;
    places[node->yes].needs_load |= !holds_same(node, node->yes);
    places[node->no].needs_load |= !holds_same(node, node->no);
    find_loads(node->yes);
    find_loads(node->no);
}

static size_t put(struct abx_program *out, struct sock_filter step)
{
    assert(out->length < BPF_MAXINSNS);
    out->code[BPF_MAXINSNS - ++out->length] = step;
    return out->length;
}

/* Leaves room for the other branch's stepping stone. */
static size_t within_reach(struct abx_program *out, const struct node *from, int to)
{
    size_t *target = holds_same(from, to) ? &places[to].test : &places[to].load;
    if (out->length - *target >= LONGEST_JUMP)
        *target = put(
            out, (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, (uint32_t)(out->length - *target)));
    return *target;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void write_node(struct abx_program *out, int index)
{
    const struct node *node = &nodes[index];
    struct sock_filter step = {(uint16_t)node->code, 0, 0, node->k};
    if (places[index].test)
        return;
    if (node->code != (BPF_RET | BPF_K)) {
        write_node(out, node->yes);
        write_node(out, node->no);
        size_t yes = within_reach(out, node, node->yes);
        size_t no = within_reach(out, node, node->no);
        step.jt = (uint8_t)(out->length - yes);
        step.jf = (uint8_t)(out->length - no);
    }
    places[index].test = put(out, step);
    if (places[index].needs_load && node->mask != WHOLE)
        put(out, (struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND | BPF_K, node->mask));
    if (places[index].needs_load)
        places[index].load =
            put(out, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, node->offset));
}

void abx_shrink(struct abx_program *program, uint32_t arch)
{
    node_count = 0;
    memset(places, 0, sizeof places);
    int root = decide_all(program, arch);
    places[root].needs_load = true;
    find_loads(root);
    program->length = 0;
    write_node(program, root);
    memmove(program->code, program->code + BPF_MAXINSNS - program->length,
            program->length * sizeof *program->code);
}
