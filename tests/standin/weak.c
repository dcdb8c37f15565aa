// Probes for CUDA through a weak reference.
#include <stdio.h>

int cuInit(unsigned) __attribute__((weak));

int main(void) { puts(cuInit && cuInit(0) == 0 ? "GPU" : "CPU"); }
