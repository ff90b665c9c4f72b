/* Threads that share the work of one call. Copy this file and pool.c into your project.
 * fleetc.h is a copy of any artifact's header. */
#ifndef FLEETC_POOL_H
#define FLEETC_POOL_H

#include "fleetc.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The calling thread is one of the threads. Calls that overlap on one pool take turns with it.
 * Null if there is no memory or a thread cannot start. */
fleetc_executor *fleetc_pool_start(int32_t threads);

/* No call may be using the pool. */
void fleetc_pool_stop(fleetc_executor *executor);

#ifdef __cplusplus
}
#endif

#endif
