/* The user's terminal, which the guest never gets: only bytes pass between it and the private one.
 */
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "cli.h"

static struct termios saved;
static _Atomic bool raw;

bool terminal_size(uint32_t *rows, uint32_t *columns)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_row == 0 || size.ws_col == 0)
        return false;
    *rows = size.ws_row;
    *columns = size.ws_col;
    return true;
}

void enter_raw_mode(void)
{
    if (tcgetattr(STDIN_FILENO, &saved) < 0)
        return;
    struct termios modes = saved;
    cfmakeraw(&modes);
    raw = tcsetattr(STDIN_FILENO, TCSADRAIN, &modes) == 0;
}

/* Unread input goes too: it was meant for the guest, or provoked by it, and not for the shell. */
void leave_raw_mode(void)
{
    if (raw)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved);
    raw = false;
}

bool is_raw(void)
{
    return raw;
}
