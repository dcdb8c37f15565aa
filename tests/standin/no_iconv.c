// A preload under which no character set can be converted.
#include <errno.h>

void* iconv_open(const char* to, const char* from) { return errno = EINVAL, (void*)-1; }
