/* Random numbers drawn by index rather than in sequence, so that they are the same whichever thread
 * draws them. No libm function is used, so they are also the same on every machine. */
#ifndef MOLECULE_RANDOM_H
#define MOLECULE_RANDOM_H

#include <stdint.h>

/* Three independent values, uniform in (-1, 1), from the SplitMix64 generator's `index`th word. */
static inline void random_vector(uint64_t index, float vector[3]) {
    uint64_t bits = (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    bits ^= bits >> 31;
    for (int axis = 0; axis < 3; axis++, bits >>= 21)
        vector[axis] = ((float)(bits & 0x1fffff) + 0.5F) * 0x1p-20F - 1;
}

#endif
