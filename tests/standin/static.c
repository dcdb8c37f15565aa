// A statically linked program. It needs no static C library, which many machines lack.
void _start(void) { __builtin_trap(); }
