#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
// Matrices of halves and of bytes, by rows and by columns, through a pointer, in an array and in a call.
// The shapes are N x N x N for halves, and N x N x K for bytes.
layout(local_size_x = 32) in;
layout(buffer_reference) buffer Halves { float16_t v[]; };
layout(push_constant) uniform Push { Halves halves; };
layout(binding = 0) readonly buffer Bytes { int8_t bytes[]; };
layout(binding = 1) writeonly buffer Floats { float floats[]; };
layout(binding = 2) writeonly buffer Ints { int ints[]; };
#define Sum coopmat<float, gl_ScopeSubgroup, N, N, gl_MatrixUseAccumulator>
#define Whole coopmat<int, gl_ScopeSubgroup, N, N, gl_MatrixUseAccumulator>

Sum twice(Sum value) { return value * 2.0; }

void main() {
    if (gl_SubgroupID != 0) return;
    coopmat<float16_t, gl_ScopeSubgroup, N, N, gl_MatrixUseA> a;
    coopmat<float16_t, gl_ScopeSubgroup, N, N, gl_MatrixUseB> b;
    coopMatLoad(a, halves.v, 0, N, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(b, halves.v, N * N, N, gl_CooperativeMatrixLayoutColumnMajor);
    Sum sums[2];
    for (int i = 0; i < 2; i++)
        sums[i] = coopMatMulAdd(a, b, Sum(float(i)));
    Sum total = twice(sums[0]) - sums[1];
#ifdef ELEMENTS
    for (int i = 0; i < total.length(); i++)
        total[i] = max(total[i], 0.0);
#endif
    coopMatStore(total, floats, 0, N, gl_CooperativeMatrixLayoutColumnMajor);

    coopmat<int8_t, gl_ScopeSubgroup, N, K, gl_MatrixUseA> left;
    coopmat<int8_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> right;
    coopMatLoad(left, bytes, 0, K, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(right, bytes, N * K, N, gl_CooperativeMatrixLayoutRowMajor);
    coopMatStore(coopMatMulAdd(left, right, Whole(5)), ints, 0, N, gl_CooperativeMatrixLayoutRowMajor);
}
