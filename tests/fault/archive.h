/* A tiny image. The soak test uses this too. */
#pragma once

/* As `docker save` writes it, with the one file /motto. It runs sh, tar and sha256sum. */
void make_archive(const char *path, const char *motto);

/* The same image, as the folder that skopeo writes. */
void make_layout(const char *path, const char *motto);
