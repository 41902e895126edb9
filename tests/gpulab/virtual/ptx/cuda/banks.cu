// One load and one store in shared memory, at the places that a table gives. -1 sits out.
template <typename T>
__global__ void banks(const int* places, T* values) {
    __shared__ T slots[1024];
    int place = places[threadIdx.x];
    if (place >= 0) slots[place] = values[place];
    __syncthreads();
    if (place >= 0) values[1024 + threadIdx.x] = slots[place];
}
