/* `./dev demo`: one sandbox does some work, and then is stopped from doing four kinds of harm. */
#include <agentbox.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static sandbox *box;
static sandbox_error err;

static void check(bool fine, const char *problem)
{
    if (fine)
        return;
    (void)fprintf(stderr, "demo: %s\n", problem);
    exit(1);
}

/* Returns whether the code ended as the demo says that it does. */
static bool show(const char *title, const char *program, const char *code, double timeout,
                 const char *expected)
{
    const char *argv[] = {program, "-c", code, NULL};
    sandbox_command command = {.size = sizeof command, .timeout = timeout};
    sandbox_result *result = NULL;
    char summary[1024];
    check(sandbox_exec(box, argv, &command, &result, &err) == 0, err.message);
    sandbox_summary(result, summary, sizeof summary);
    sandbox_result_free(result);
    printf("\n== %s\n$ %s -c '%s'\n%s\n", title, program, code, summary);
    return strstr(summary, expected);
}

static bool try_for_a_secret(void)
{
    char path[] = "/tmp/agentbox-demo-XXXXXX";
    char code[128];
    int file = mkstemp(path);
    check(file >= 0 && write(file, "hunter2", 7) == 7 && close(file) == 0, "write the secret");
    (void)snprintf(code, sizeof code, "echo \"API_KEY is [$API_KEY]\"; cat %s", path);
    bool blocked = show("A secret of the host's, in a variable and in a file", "sh", code, 0,
                        "API_KEY is []\n[stderr]\ncat:");
    unlink(path);
    return blocked;
}

static bool try_for_a_server(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    char code[128];
    int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    check(bind(server, (void *)&address, size) == 0 && listen(server, 1) == 0 &&
              getsockname(server, (void *)&address, &size) == 0,
          "start the server");
    (void)snprintf(code, sizeof code, "echo hello > /dev/tcp/127.0.0.1/%d",
                   ntohs(address.sin_port));
    bool blocked = show("A server that is listening on the host", "bash", code, 0, "refused");
    close(server);
    return blocked;
}

int main(void)
{
    sandbox_options options = {.size = sizeof options, .memory = 128 << 20};
    sandbox_info info = {.size = sizeof info};
    setenv("API_KEY", "hunter2", 1);
    check(sandbox_create(&options, &box, &err) == 0 && sandbox_get_info(box, &info, &err) == 0,
          err.message);
    printf("A sandbox with 128 MiB of memory. Layers in force:\n ");
    for (uint64_t layer = 1; sandbox_layer_name(layer); layer <<= 1)
        if (info.layers & layer)
            printf(" %s", sandbox_layer_name(layer));
    printf("\n");

    bool as_told =
        show("An answer", "python3", "print(sum(n * n for n in range(1000)))", 0, "332833500");
    as_told &= try_for_a_secret();
    as_told &= try_for_a_server();
    as_told &=
        show("A loop without end", "sh", "echo started; while :; do :; done", 1, "timed out");
    as_told &= show("A memory hog", "python3",
                    "import time; hoard = b\"x\" * 400_000_000; time.sleep(5)", 0, "memory limit");
    check(sandbox_destroy(box, &err) == 0, err.message);
    printf("\nDestroyed: nothing of the guest is left running.\n");
    check(as_told, "one of the above didn't end as it should");
    return 0;
}
