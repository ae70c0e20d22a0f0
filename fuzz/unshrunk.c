#include "unshrunk.h"

#include "target.h"

int compiler_main(int argc, char **argv);

#define main compiler_main
#include "confine/compile_filters.c"

static struct abx_program programs[3];
static size_t program_count;

void abx_shrink(struct abx_program *program, uint32_t arch)
{
    (void)arch;
    MUST(program_count < ABX_COUNT(programs));
    programs[program_count++] = *program;
}

struct sock_fprog unshrunk_program(const struct abx_filter *filter)
{
    char nowhere[] = "/dev/null";
    if (program_count == 0)
        MUST(compiler_main(3, (char *[]){NULL, nowhere, nowhere}) == 0);
    struct abx_program *program = &programs[filter->in_place ? 2 : filter->host_writable];
    return (struct sock_fprog){(unsigned short)program->length, program->code};
}
