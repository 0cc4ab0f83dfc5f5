/* What the first passes need of their peers, built on the one sum that Peers offers. With NULL
 * peers, each does what a lone process would. */
#pragma once

#include "core/error.h"
#include "core/types.h"

/* This peer's part of `total` items: [*first, *end). */
void peers_share(const Peers *peers, int total, int *first, int *end);
/* Every peer returns the status and the message of the first one that failed, if one did. */
Status peers_agree(Peers *peers, Status status, Error *error);
/* Whether all peers hold the same value. */
bool peers_same(Peers *peers, int value);
/* Gives everyone the whole of `bytes`, of which each byte is zero on all peers but at most one. */
void peers_merge(Peers *peers, void *bytes, size_t size);
