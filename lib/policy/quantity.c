#include "policy/quantity.h"

#include <stdio.h>

#include "base/cleanup.h"

#define TIB (1024.0 * ABX_GIB)

const struct abx_unit abx_units[] = {
    {ABX_SIZE, TIB, {"TiB", "t", "tb", "ti"}},
    {ABX_SIZE, ABX_GIB, {"GiB", "g", "gb", "gi"}},
    {ABX_SIZE, ABX_MIB, {"MiB", "m", "mb", "mi"}},
    {ABX_SIZE, ABX_KIB, {"KiB", "k", "kb", "ki"}},
    {ABX_SIZE, 1, {"B", ""}},
    {ABX_COUNT_OF, 1, {""}},
    {ABX_TIME, 1, {"s", "", "sec"}},
    {ABX_TIME, 0.001, {"ms"}},
    {ABX_TIME, 60, {"m", "min"}},
    {ABX_TIME, 3600, {"h"}},
    {ABX_TIME, 86400, {"d"}},
    {ABX_CPUS, 1, {""}},
    {ABX_CPUS, 0.001, {"m"}},
    {0},
};

struct abx_shown abx_show_quantity(enum abx_quantity quantity, double value)
{
    const struct abx_unit *unit = abx_units;
    while (unit->quantity != quantity || (unit->factor > 1 && value < unit->factor))
        unit++;

    struct abx_shown shown;
    double scaled = ABX_MIN(value / unit->factor, 1e15);
    /* In two parts, since a double can't hold the thousandths of a large number. */
    unsigned long long whole = (unsigned long long)scaled;
    unsigned long long thousandths =
        whole * 1000 + (unsigned long long)((scaled - (double)whole) * 1000 + 0.5);
    int length = snprintf(shown.text, 24, "%llu.%03llu", thousandths / 1000, thousandths % 1000);
    while (shown.text[length - 1] == '0')
        length--;
    length -= shown.text[length - 1] == '.';
    (void)snprintf(shown.text + length, 8, "%s", unit->names[0]);
    return shown;
}
