// A safetensors file: named tensors, and named JSON sections in its metadata. Models and
// checkpoints are containers, in which each part writes and reads its own section.
#pragma once
#include <jansson.h>

#include "base/text.h"

typedef struct few_container few_container;

/// Returns NULL when out of memory.
few_container *few_container_new(void);
void few_container_free(few_container *container); ///< Accepts NULL.

/// Copies the data.
few_status few_container_put_tensor(few_container *container, const char *name, few_dtype type,
                                    size_t rank, const size_t *dims, const void *data,
                                    few_error *err);
/// Takes over `section`, also on failure. NULL, as from a failed json_pack(), is out of memory.
few_status few_container_put_section(few_container *container, const char *name, json_t *section,
                                     few_error *err);

/// Fails unless the tensor exists with this type and number of elements. *data is aligned for the
/// type, and lives as long as the container.
few_status few_container_tensor(const few_container *container, const char *name, few_dtype type,
                                size_t count, const void **data, few_error *err);
/// The tensor's sizes, which live as long as the container. NULL if there is no such tensor.
const size_t *few_container_shape(const few_container *container, const char *name, size_t *rank);
/// A hash of all tensors.
uint64_t few_container_digest(const few_container *container);
/// Fails unless the section exists. The container keeps *section.
few_status few_container_section(const few_container *container, const char *name, json_t **section,
                                 few_error *err);

/// Tells whether there is such a section, without asking for it.
bool few_container_has(const few_container *container, const char *name);
/// Once every part has read its own, refuses a section that none asked for. A section whose name
/// starts with "optional." may be ignored.
few_status few_container_check_all_read(const few_container *container, few_error *err);

/// The same content always gives the same bytes.
few_status few_container_write(const few_container *container, few_buffer *out, few_error *err);
/// Checks the version, the checksum and every size and offset, and copies what it keeps.
few_status few_container_parse(const void *bytes, size_t size, few_container **out, few_error *err);

/// The same for files, which appear whole or not at all. Every message names the path.
few_status few_container_save(const few_container *container, const char *path, few_error *err);
few_status few_container_load(const char *path, few_container **out, few_error *err);
/// Reads the tensors of another program's file. F16 and BF16 become FEW_F32, and tensors of a type
/// that fewfit lacks are left out.
few_status few_container_import(const char *path, few_container **out, few_error *err);
