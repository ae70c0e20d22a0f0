#include "steward/stock.h"

#include <string.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "wire/pool.h"

/* The kernel doubles it, and the largest pool then fits. */
enum {
    ROOM = 200 << 10
};

int abx_stock_open(struct abx_stock *stock)
{
    ABX_TRY(abx_socket_pair(SOCK_SEQPACKET, &stock->in, &stock->out));
    return setsockopt(stock->in, SOL_SOCKET, SO_SNDBUF, &(int){ROOM}, sizeof(int));
}

size_t abx_stock_count(const struct abx_stock *stock)
{
    int bytes = 0;
    ioctl(stock->out, FIONREAD, &bytes);
    return (size_t)bytes / ABX_STOCKED_SIZE;
}

static bool take(const struct abx_stock *stock, struct abx_ready *ready, struct abx_fds *fds)
{
    return abx_expect(stock->out, ABX_READY, ready, ABX_STOCKED_SIZE, fds, MSG_DONTWAIT) == 0 &&
           fds->count > 0;
}

static int next_claim(struct abx_stock *stock)
{
    int control = stock->claims[0].control;
    memmove(stock->claims, stock->claims + 1, --stock->claim_count * sizeof *stock->claims);
    return control;
}

/* The keeper moves to the claim's socket, but only after READY, which must be the first word there.
 */
static void serve_claims(struct abx_stock *stock)
{
    while (stock->claim_count > 0) {
        struct abx_ready ready = {0};
        ABX_AUTO_FDS fds = {0};
        if (!take(stock, &ready, &fds))
            return;
        ABX_AUTO_FD control = fds.fd[--fds.count];
        if (abx_poll_one(control, POLLIN, 0) != 0) /* it died in the stock */
            continue;
        ABX_AUTO_FDS claim = {1, {next_claim(stock)}};
        if (abx_send(claim.fd[0], &ready, sizeof ready, &fds, MSG_DONTWAIT) == 0)
            abx_send_note(control, ABX_MOVE, &claim, MSG_DONTWAIT);
    }
}

int abx_stock_add(struct abx_stock *stock, const struct abx_ready *ready, const struct abx_fds *fds)
{
    ABX_TRY(abx_send(stock->in, ready, ABX_STOCKED_SIZE, fds, MSG_DONTWAIT));
    serve_claims(stock);
    return 0;
}

void abx_stock_claim(struct abx_stock *stock, int control)
{
    stock->claims[stock->claim_count++] = (struct abx_claim){control, abx_now()};
    serve_claims(stock);
}

void abx_refuse_claim(struct abx_stock *stock, const sandbox_error *why)
{
    const struct abx_ready refusal = {ABX_READY, .error = *why};
    ABX_AUTO_FD control = next_claim(stock);
    abx_send(control, &refusal, sizeof refusal, NULL, MSG_DONTWAIT);
}

int abx_stock_withdraw(const struct abx_stock *stock)
{
    struct abx_ready ready;
    ABX_AUTO_FDS fds = {0};
    return take(stock, &ready, &fds) ? fds.fd[--fds.count] : -1;
}

void abx_stock_close(struct abx_stock *stock)
{
    abx_close(&stock->in);
    abx_close(&stock->out);
    while (stock->claim_count > 0)
        close(stock->claims[--stock->claim_count].control);
}
