/* How a run ended, as JSON. tests/formats/command.txt pins the keys. */
#include "cli.h"
#include "object.h"

enum {
    SUMMARY_LIMIT = 16384
};

static void put_names(struct object *object, const char *key, uint64_t set,
                      const char *(*name_of)(uint64_t))
{
    put_open(object, key, '[');
    for (uint64_t bit = 1; name_of(bit); bit <<= 1)
        if (set & bit)
            put_text(object, NULL, name_of(bit));
    put_close(object, ']');
}

static void put_refusals(struct object *object, const sandbox_result *result)
{
    put_open(object, "refused_hosts", '[');
    for (const sandbox_refusal *const *host = result->refused_hosts; *host; host++) {
        put_open(object, NULL, '{');
        put_string(object, "name", (*host)->name);
        put_nonzero(object, "port", (*host)->port);
        put_text(object, "cause", (*host)->cause);
        put_close(object, '}');
    }
    put_close(object, ']');
    put_open(object, "refused_calls", '[');
    for (const char *const *call = result->refused_calls; *call; call++)
        put_text(object, NULL, *call);
    put_close(object, ']');
}

static void put_display(struct object *object, const sandbox_display *display)
{
    put_open(object, NULL, '{');
    put_truth(object, "is_value", display->is_value);
    put_open(object, "formats", '[');
    for (const sandbox_format *const *format = display->formats; *format; format++) {
        put_open(object, NULL, '{');
        put_string(object, "type", (*format)->type);
        put_base64(object, "base64", (*format)->data, (*format)->length);
        put_close(object, '}');
    }
    put_close(object, ']');
    put_close(object, '}');
}

/* What the cell raised can't be "error", which is for agentbox's own failure. */
static void put_cell(struct object *object, const sandbox_result *result)
{
    put_string(object, "text", result->text);
    put_open(object, "results", '[');
    for (size_t i = 0; result->results && result->results[i]; i++)
        put_display(object, result->results[i]);
    put_close(object, ']');
    put_truth(object, "state_lost", result->state_lost);
    if (!result->raised) {
        put_null(object, "raised");
        return;
    }
    put_open(object, "raised", '{');
    put_string(object, "name", result->raised->name);
    put_string(object, "value", result->raised->value);
    put_string(object, "traceback", result->raised->traceback);
    put_close(object, '}');
}

void put_result(FILE *out, const sandbox_result *result, const sandbox_info *info, bool of_cell)
{
    char summary[SUMMARY_LIMIT + 1];
    struct object object = begin_object(out);
    put_text(&object, "sandbox_id", result->sandbox_id);
    put_null(&object, "error");
    put_text(&object, "reason", sandbox_reason_name(result->reason));
    put_number(&object, "exit_code", (uint64_t)result->exit_code);
    put_nonzero(&object, "signal", (uint64_t)result->signal);
    put_truth(&object, "ok", result->ok);
    put_number(&object, "stdout_total", result->out.total);
    put_number(&object, "stderr_total", result->err.total);
    put_truth(&object, "truncated", result->truncated);
    put_seconds(&object, "wall_time", result->wall_time);
    put_seconds(&object, "cpu_time", result->cpu_time);
    put_number(&object, "peak_memory", result->peak_memory);
    put_truth(&object, "peak_memory_exact", result->peak_memory_exact);
    put_names(&object, "limits_hit", result->limits_hit, sandbox_limit_name);
    put_refusals(&object, result);
    put_text(&object, "isolation", sandbox_isolation_name(info->isolation));
    put_names(&object, "layers", info->layers, sandbox_layer_name);
    put_text(&object, "message", result->message);
    sandbox_summary(result, summary, sizeof summary);
    put_text(&object, "summary", summary);
    if (of_cell)
        put_cell(&object, result);
    end_object(&object);
}

void put_failure(FILE *out, const sandbox_error *err)
{
    struct object object = begin_object(out);
    put_text(&object, "sandbox_id", err->sandbox_id);
    put_open(&object, "error", '{');
    put_text(&object, "kind", sandbox_status_name(err->kind));
    put_nonzero(&object, "errnum", (uint64_t)err->errnum);
    put_string(&object, "step", err->step);
    put_string(&object, "message", err->message);
    put_encoded(&object, "labels", err->labels);
    put_close(&object, '}');
    end_object(&object);
}
