/*
 * DATA/images-1 holds:
 *
 *   names/KEY                   see names.h
 *   images/DIGITS/{root,record} always whole; each user holds a shared flock on DIGITS
 *   staging/KEY                 work in progress, or rubbish if nobody holds its flock
 *
 * Names and images change only under an exclusive flock on the store itself, which opening an image
 * doesn't need. Unless it takes an error, a function fails with -1 and errno.
 */
#pragma once

#include "image/names.h"

#define ABX_AUTO_LOCK ABX_CLEANUP(abx_unlock) int
#define ABX_AUTO_STAGING ABX_CLEANUP(abx_end_staging) struct abx_staging
#define ABX_STAGED_IMAGE "image"
#define ABX_IMAGE_ROOT "root"

/* As abx_open_store. */
int abx_open_images(const char *data_folder, bool make, sandbox_error *err);

/* Returns a descriptor that holds the store's lock. ETIMEDOUT at the deadline. */
int abx_lock_store(int store, int64_t deadline);
void abx_unlock(int *lock);

/* Returns the image's folder; the second with its shared lock. ENOENT if it is gone, or going. */
int abx_image_folder(int store, const char *id);
int abx_hold_image(int store, const char *id);

struct abx_staging {
    int folder, store;
    char path[96];
};

/* An empty folder, and the only one for `name`: ETIMEDOUT if another keeps it. */
int abx_begin_staging(struct abx_staging *staging, int store, const char *name, int64_t deadline);
void abx_end_staging(struct abx_staging *staging);

/* Moves the staged image in, unless one with its id is there, and names it. Needs the lock. */
int abx_publish(const struct abx_staging *staging, const struct abx_name *name);

/* Has the names reach the disk. */
int abx_sync_names(int store);

/* Removes the images that have neither a name nor a user, and abandoned staging. Takes the lock. */
void abx_sweep(int store, int64_t deadline);
