__global__ void increment(int* values) { values[threadIdx.x]++; }
