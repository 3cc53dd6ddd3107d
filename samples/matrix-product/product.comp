#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

// c = a * b, with cooperative matrices. A workgroup makes one 32x32 block of c. It copies a strip of a
// and a strip of b to groupshared memory, and each wave multiplies some of the block's tiles from there.
//
// NVIDIA's GPUs have tiles of 16x16, half into float. Lavapipe has 8x8: add -D TILE=8 for it.
#ifndef TILE
#define TILE 16
#endif
const uint BLOCK = 32, TILES = BLOCK / TILE;

layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer A { float16_t a[]; };
layout(binding = 1) readonly buffer B { float16_t b[]; };
layout(binding = 2) buffer C { float c[]; };
// a has `depth` columns, and b and c have `width`.
layout(push_constant) uniform Sizes { uint width; uint depth; };

shared float16_t stripA[BLOCK * TILE];
shared float16_t stripB[TILE * BLOCK];

void main() {
    uvec2 corner = gl_WorkGroupID.xy * BLOCK;
    for (uint first = 0; first < TILES * TILES; first += gl_NumSubgroups) {
        uint tile = first + gl_SubgroupID;
        uint row = tile / TILES * TILE, column = tile % TILES * TILE;
        coopmat<float, gl_ScopeSubgroup, TILE, TILE, gl_MatrixUseAccumulator> sum =
            coopmat<float, gl_ScopeSubgroup, TILE, TILE, gl_MatrixUseAccumulator>(0.0);
        for (uint k = 0; k < depth; k += TILE) {
            for (uint i = gl_LocalInvocationIndex; i < BLOCK * TILE; i += gl_WorkGroupSize.x) {
                stripA[i] = a[(corner.y + i / TILE) * depth + k + i % TILE];
                stripB[i] = b[(k + i / BLOCK) * width + corner.x + i % BLOCK];
            }
            barrier();
            // All the lanes of a wave have the same tile, so none of them misses a matrix op.
            if (tile < TILES * TILES) {
                coopmat<float16_t, gl_ScopeSubgroup, TILE, TILE, gl_MatrixUseA> left;
                coopmat<float16_t, gl_ScopeSubgroup, TILE, TILE, gl_MatrixUseB> right;
                coopMatLoad(left, stripA, row * TILE, TILE, gl_CooperativeMatrixLayoutRowMajor);
                coopMatLoad(right, stripB, column, BLOCK, gl_CooperativeMatrixLayoutRowMajor);
                sum = coopMatMulAdd(left, right, sum);
            }
            barrier();
        }
        if (tile < TILES * TILES) {
            uint start = (corner.y + row) * width + corner.x + column;
            coopMatStore(sum, c, start, width, gl_CooperativeMatrixLayoutRowMajor);
        }
    }
}
