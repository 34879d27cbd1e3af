// Literals, and the fixed parts of the exported C.
#include <string.h>

#include "io/export/c_writer.h"

// Compilers read a million numbers in seconds and hundreds of megabytes, and bytes in a tenth.
enum { MAX_NUMBERS = 1 << 14, ROW_BYTES = 1024 };
enum { MAX_PARTS = 64 };

// Octal escapes end after three digits. A question mark could begin a trigraph.
static void quote(few_buffer *out, const unsigned char *bytes, size_t count) {
    char text[4 * ROW_BYTES];
    few_buffer_append(out, "\"", 1);
    for (size_t first = 0; first < count; first += ROW_BYTES) {
        char *next = text;
        for (size_t i = first; i < few_min(count, first + ROW_BYTES); i++) {
            const unsigned char c = bytes[i];
            const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';
            *next++ = (char)(plain ? c : '\\');
            for (int shift = 6; !plain && shift >= 0; shift -= 3)
                *next++ = (char)('0' + (c >> shift & 7));
        }
        few_buffer_append(out, text, (size_t)(next - text));
    }
    few_buffer_append(out, "\"", 1);
}

void few_c_string(few_buffer *out, const char *text) {
    quote(out, (const unsigned char *)text, strlen(text));
}

void few_c_float(few_buffer *out, float value) {
    char text[32];
    few_format(text, sizeof text, "%.9g", value);
    few_buffer_format(out, "%s%sf", text, strpbrk(text, ".e") ? "" : ".0");
}

void few_c_separate(few_buffer *out, size_t i, size_t per_line) {
    few_buffer_format(out, "%s%s", i ? "," : "", i % per_line ? " " : "\n    ");
}

void few_c_floats(few_buffer *out, const char *name, const float *values, size_t count) {
    if (count <= MAX_NUMBERS) {
        few_buffer_format(out, "static const struct { float values[%zu]; } %s = {{", count, name);
        for (size_t i = 0; i < count; i++) {
            few_c_separate(out, i, 6);
            few_c_float(out, values[i]);
        }
    } else {
        const size_t bytes = count * sizeof *values;
        few_buffer_format(out,
                          "static const union { unsigned char bytes[%zu][%d]; float values[%zu]; } "
                          "%s = {{",
                          few_ceil_div(bytes, ROW_BYTES), ROW_BYTES, count, name);
        for (size_t first = 0; first < bytes; first += ROW_BYTES) {
            few_c_separate(out, first, 1);
            quote(out, (const unsigned char *)values + first, few_min(ROW_BYTES, bytes - first));
        }
    }
    few_buffer_format(out, "}};\n");
}

typedef struct {
    const char *name, *text, *end;
    bool needed;
} part;

static size_t list_parts(part parts[MAX_PARTS]) {
    static const char *const files[] = {
#include "runtime.inc"
    };
    static const char mark[] = "\n// ---- ";
    size_t count = 0;
    for (size_t f = 0; f < FEW_COUNT(files); f++)
        for (const char *at = strstr(files[f], mark); at && count < MAX_PARTS;) {
            part *p = &parts[count++];
            *p = (part){.name = at + strlen(mark), .text = strchr(at + 1, '\n')};
            at = strstr(p->text, mark);
            p->end = at ? at : strchr(p->text, '\0');
        }
    return count;
}

static bool mentions(const char *code, const char *end, const part *p) {
    const size_t length = (size_t)(p->text - p->name);
    for (; (code = memmem(code, (size_t)(end - code), p->name, length)); code += length)
        if (strchr(" (", code[length])) return true;
    return false;
}

void few_c_runtime(few_buffer *out, const char *code) {
    part parts[MAX_PARTS];
    const size_t count = list_parts(parts);
    for (size_t i = count; i-- > 0;) {
        parts[i].needed = mentions(code, strchr(code, '\0'), &parts[i]);
        for (size_t later = i + 1; later < count; later++)
            parts[i].needed |=
                parts[later].needed && mentions(parts[later].text, parts[later].end, &parts[i]);
    }
    for (const part *p = parts; p < parts + count; p++)
        if (p->needed) few_buffer_append(out, p->text, (size_t)(p->end - p->text));
}
