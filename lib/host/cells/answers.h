/*
 * What an interpreter and the host say to each other. A frame is a header, and then fields with a
 * NUL between. The interpreter's frames are hostile: they are bounded, copied, and never evaluated.
 */
#pragma once

#include <agentbox.h>
#include <stdbool.h>

struct abx_frame {
    uint32_t kind, length;
};

enum abx_request_kind {
    ABX_FRAME_CODE = 1, /* the room for results, the tools' names, the code */
    ABX_FRAME_ANSWER,   /* JSON */
    ABX_FRAME_FAILURE,  /* text */
    ABX_FRAME_INTERRUPT,
};

enum abx_answer_kind {
    ABX_FRAME_HELLO = 1,
    ABX_FRAME_DISPLAY,
    ABX_FRAME_VALUE,  /* a display, of the last expression */
    ABX_FRAME_FORMAT, /* of the latest display: its type, its data */
    ABX_FRAME_ERROR,  /* name, value, traceback */
    ABX_FRAME_CALL,   /* the tool, JSON */
    ABX_FRAME_DONE,   /* 8 bytes of CPU time, and one that says whether results were left out */
};

#define ABX_LARGEST_MESSAGE ((size_t)16 << 20) /* code, or JSON either way */
#define ABX_MOST_ROOM ((uint64_t)1 << 30)
#define ABX_MAX_DISPLAYS 256
#define ABX_MAX_FORMATS 16

/* One cell's. */
struct abx_answers {
    uint64_t room;              /* that is left for the data of formats */
    sandbox_display **displays; /* ends with NULL, or is NULL */
    size_t count;
    const char *text;
    sandbox_raised raised;
    int64_t cpu_time;
    bool greeted, done, truncated;
    bool garbled, died, state_lost; /* the host's own findings */
};

/* Whether a frame that starts so is worth receiving. */
bool abx_answers_expect(const struct abx_answers *answers, struct abx_frame header);

/* Takes any such frame but a call. Returns an errno: ENOMEM, or EBADMSG. */
int abx_answers_add(struct abx_answers *answers, struct abx_frame header, const char *body);

/* Copies a call, as the tool's name and its JSON, if the name is among `tools`. Returns an errno.
 */
int abx_read_call(char **call, struct abx_frame header, const char *body, const char *tools);

void abx_answers_free(struct abx_answers *answers);
