/* Preloaded, this ends the process when a kernel runs out of a tensor's bounds. Each storage ends at a page
 * that cannot be touched, and what lies before it in its first page is checked when it is freed. After
 * that its first page cannot be touched either. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { TENSOR_ALIGNMENT = 64, UNTOUCHED = 0xa5, LEAST_SLACK = 64 };

#define REGION ((size_t)1 << 38)

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc gives them these names. */
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *ptr);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static unsigned char *region, *next;

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    size_t page = (size_t)getpagesize(), usable = (size + LEAST_SLACK + page - 1) / page * page;

    if (alignment != TENSOR_ALIGNMENT || size > REGION / 1024)
        return !(*memptr = __libc_memalign(alignment, size));
    if (!region)
        next = region = mmap(NULL, REGION, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (region == MAP_FAILED || mprotect(next, usable, PROT_READ | PROT_WRITE) != 0)
        _exit(2);
    memset(next, UNTOUCHED, usable);
    *memptr = next + usable - size;
    next += usable + page;
    return 0;
}

void free(void *ptr)
{
    if (!region || (uintptr_t)ptr - (uintptr_t)region >= REGION) {
        __libc_free(ptr);
        return;
    }
    for (int i = 1; i <= LEAST_SLACK; i++)
        if (((unsigned char *)ptr)[-i] != UNTOUCHED)
            abort();

    size_t page = (size_t)getpagesize();

    mprotect((unsigned char *)ptr - (uintptr_t)ptr % page, page, PROT_NONE);
}
