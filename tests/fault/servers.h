/* Two servers on the test's loopback, for guests with a proxy. The soak test uses them too. */
#pragma once

#include <stdbool.h>

/* The first sends back what it gets. The second is a canary that no guest may reach. */
extern char echo_address[], canary_address[];

/* A script for bash. It tries the canary, and then prints the echo of "ping" or exits with 3. */
extern char dialling_script[];

/* Call it before becoming a subreaper, since the server mustn't be a child. It ends with us. */
void start_servers(void);

/* Since the last call. */
bool was_canary_reached(void);
