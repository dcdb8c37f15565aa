// A stand-in libroctx64.
static int depth;
static unsigned long ids = 1ul << 40;
void roctxMarkA(const char* name) {}
int roctxRangePushA(const char* name) { return depth++; }
int roctxRangePop(void) { return --depth; }
unsigned long roctxRangeStartA(const char* name) { return ids++; }
void roctxRangeStop(unsigned long id) {}
