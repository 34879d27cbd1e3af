// The two requests that a model hub needs. libcurl is loaded at the first, since its dozens of
// libraries would slow the start of every command.
#pragma once
#include "base/status.h"

typedef struct {
    const char *url;
    const char *token; ///< May be NULL. It follows no redirect to another host or port.
    const char *task;  ///< For progress.
    const few_callbacks *calls;
    int attempts; ///< Passing faults are tried again after a growing pause.
} few_http_request;

typedef struct {
    long status; ///< 0 if no server answered.
    char commit[128], etag[128];
} few_http_reply;

/// These fail with FEW_ERR_IO unless the status is a success, and fill the reply either way.
few_status few_http_head(const few_http_request *request, few_http_reply *reply, few_error *err);
/// Completes `file`, which is open for appending and may already hold the start.
few_status few_http_get(const few_http_request *request, int file, few_http_reply *reply,
                        few_error *err);
