/* The agentbox command. It uses nothing of the library but its public header. */
#pragma once

#include <agentbox.h>
#include <stdbool.h>
#include <stdio.h>

/* The exit status when agentbox itself fails. */
#define OWN_FAILURE 125

struct published_port {
    unsigned host, guest;
    int listener;
    sandbox *box;
};

/* An array that ends with NULL. */
struct word_list {
    const char **words;
    size_t count;
};

struct arguments {
    sandbox_options options;
    sandbox_command command;
    const char *const *argv;
    bool doctor, mcp, json;
    const char *result_path, *policy_path;
    sandbox_policy *policy;
    struct word_list env, labels, hide, read_only, volumes;
    struct word_list settings; /* for mcp: each flag as name=value */
    sandbox_mount *mounts;
    sandbox_host *hosts;
    struct published_port *ports;
    size_t port_count;
};

/* main.c */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
__attribute__((format(printf, 1, 2), noreturn)) void fail(const char *format, ...);
/* With the sandbox's id and labels, if it has labels. */
void say_error(const sandbox_error *err);
__attribute__((noreturn)) void fail_with(const sandbox_error *err);
/* Zeroed memory, or else the program fails. */
void *allocate(size_t count, size_t size);
void finish_output(const char *what);
void start_thread(void *(*work)(void *), void *argument);
bool write_all(int fd, const char *data, size_t length);

/* arguments.c: `argv` is what follows "run", "doctor" or "mcp". */
void parse_arguments(struct arguments *arguments, int argc, char **argv);
void print_help(void);
/* Prints the help and exits, if `word` asks for it. */
void offer_help(const char *word);

/* policy.c: after parse_arguments, with the same words. */
void apply_policy(struct arguments *arguments, int argc, char **argv);

/* run.c, doctor.c and mcp.c: they return the exit status. */
int run(struct arguments *arguments);
int doctor(const struct arguments *arguments);
int mcp(const struct arguments *arguments);

/* audit.c, tenant.c, stored.c, changes.c and kernel.c: likewise. `argv` is what follows the verb.
 */
int audit(char **argv);
int tenant(char **argv);
int volume(char **argv);
int image(char **argv);
int diff(char **argv);
int apply(char **argv);
int discard(char **argv);
int kernel(char **argv);

/* words.c: a flag has a `value` or is just `given`, and a list of them ends with a zeroed one. */
struct word_flag {
    const char *name;
    const char **value;
    bool *given;
};
/* Leaves the operands alone in `words`, and returns their number. */
size_t read_words(char **words, const struct word_flag *flags, const char *usage);

/* leaf.c */
void step_into_leaf(void);

/* streams.c: returns a descriptor from which a byte can be read as each output stream ends. */
int start_streams(sandbox_job *job, const sandbox_command *command);
/* Takes the last of the output into memory, so that a slow reader can't keep the sandbox alive. */
void collect_remaining_output(void);

/* terminal.c */
bool terminal_size(uint32_t *rows, uint32_t *columns);
void enter_raw_mode(void);
void leave_raw_mode(void);

/* publish.c */
void listen_on(struct published_port *port);
void forward_to(struct published_port *port, sandbox *box);

/* report.c */
bool is_audit_log(int file, const sandbox_options *options);
int open_report(const char *path, const sandbox_options *options);
void write_report(int file, const char *path, const sandbox_result *result,
                  const sandbox_info *info);
