// The files in a hub's cache, each named by its checksum.
#pragma once
#include "data/hub/http.h"

/// True for 40 or 64 hexadecimal digits, which are also safe in a path.
bool few_is_checksum(const char *text);
/// Downloads to `path`, unless that exists. The file appears whole and checked, or not at all.
/// Other processes are kept out through the file `lock`.
few_status few_fetch_blob(const few_http_request *request, const char *checksum, const char *path,
                          const char *lock, few_error *err);
