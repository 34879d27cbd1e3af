#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "kernels/reference/reference.h"

void *few_reference_allocate(FEW_UNUSED few_device *device, size_t bytes) {
    // The convolutions walk dozens of far-apart streams at once, more than the TLB holds in small
    // pages.
    const size_t huge_page = (size_t)2 << 20;
    const bool huge = bytes >= huge_page;
    void *memory = NULL;
    if (posix_memalign(&memory, huge ? huge_page : 128, few_max(bytes, 1)) != 0) return NULL;
    if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
    // The system clears very large blocks itself, and only the pages that are used.
    size_t cleared = bytes >= 16 * huge_page ? bytes / huge_page * huge_page : 0;
    if (cleared && madvise(memory, cleared, MADV_DONTNEED) != 0) cleared = 0;
    memset((char *)memory + cleared, 0, bytes - cleared);
    return memory;
}

void few_reference_release(FEW_UNUSED few_device *device, void *memory) { free(memory); }

void few_reference_upload(FEW_UNUSED few_device *device, void *to, const void *host, size_t bytes) {
    memcpy(to, host, bytes);
}

void few_reference_download(FEW_UNUSED few_device *device, void *host, const void *from,
                            size_t bytes) {
    memcpy(host, from, bytes);
}

void few_reference_zero(FEW_UNUSED few_device *device, void *memory, size_t bytes) {
    memset(memory, 0, bytes);
}

bool few_reference_reserve_sums(FEW_UNUSED few_device *device, FEW_UNUSED size_t channels) {
    return true;
}

bool few_reference_reserve_render(FEW_UNUSED few_device *device, FEW_UNUSED few_shape shape) {
    return true;
}
