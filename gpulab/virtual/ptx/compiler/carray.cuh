// What the code in an ElementwiseKernel or a ReductionKernel can use. The names are CuPy's.
#pragma once
#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
#define CUPY_FOR(i, n) \
    for (ptrdiff_t i = blockIdx.x * (ptrdiff_t)blockDim.x + threadIdx.x; i < (n); \
         i += (ptrdiff_t)blockDim.x * gridDim.x)

// Stored in 16 bits, and a float in any arithmetic.
struct float16 {
    unsigned short bits;
    float16() = default;
    template <typename Number> float16(Number value) {
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"((float)value));
    }
    operator float() const {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }
    float16& operator+=(float other) { return *this = *this + other; }
    float16& operator-=(float other) { return *this = *this - other; }
    float16& operator*=(float other) { return *this = *this * other; }
    float16& operator/=(float other) { return *this = *this / other; }
};

// A 64-bit division would be most of a simple kernel's work, and no array here needs one.
template <int N> void _unravel(unsigned flat, const ptrdiff_t* extents, ptrdiff_t* place) {
#pragma unroll
    for (int axis = N - 1; axis > 0; axis--) {
        place[axis] = flat % (unsigned)extents[axis];
        flat /= (unsigned)extents[axis];
    }
    place[0] = flat;
}

template <int N> struct CIndexer {
    static const int ndim = N;
    ptrdiff_t count, extents[N], place[N];
    ptrdiff_t size() const { return count; }
    void set(ptrdiff_t flat) { _unravel<N>(flat, extents, place); }
    const ptrdiff_t* get() const { return place; }
};

template <typename T, int N, bool IS_CONTIGUOUS = false> struct CArray {
    static const int ndim = N;
    char* start;
    ptrdiff_t count, extents[N], steps[N];
    ptrdiff_t size() const { return count; }
    const ptrdiff_t* shape() const { return extents; }
    const ptrdiff_t* strides() const { return steps; }
    template <typename Index> T& operator[](const Index* place) const {
        ptrdiff_t offset = 0;
#pragma unroll
        for (int axis = 0; axis < N; axis++) offset += place[axis] * steps[axis];
        return *(T*)(start + offset);
    }
    T& operator[](ptrdiff_t flat) const {
        if (IS_CONTIGUOUS) return ((T*)start)[flat];
        ptrdiff_t place[N];
        _unravel<N>(flat, extents, place);
        return (*this)[place];
    }
};
