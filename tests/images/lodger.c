/* All that one image holds. It shows where it is, and then each file that its input names. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(void)
{
    char text[4096];
    const char *greeting = getenv("GREETING");
    printf("%s %s\n", getcwd(text, sizeof text), greeting ? greeting : "");
    while (fflush(stdout) == 0 && fgets(text, sizeof text, stdin)) {
        text[strcspn(text, "\n")] = '\0';
        FILE *file = fopen(text, "re");
        printf("%s", file && fgets(text, sizeof text, file) ? text : "missing\n");
        if (file)
            (void)fclose(file);
    }
    return 0;
}
